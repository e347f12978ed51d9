/* A conversation's messages, and going back on them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/machine.h"
#include "base/observer.h"
#include "base/wording.h"
#include "chat/conversation.h"
#include "textfile/text_file.h"

/* All the reading is for the conversation's file, since a step that fails is not undone. */
static bool reads_for_file(const lw_conversation *c)
{
    return c->lock.lock_path && !c->options.undoes;
}

static bool is_pipe(const lw_text_file *file)
{
    return !file->rereadable && file->size == 0;
}

static void show_progress(const lw_conversation *c, lw_tally so_far)
{
    const lw_prefill *prefill = &c->prefill;
    uint64_t done = 0;
    uint64_t total = 0;
    size_t files = 0;
    size_t pipes = 0;
    for (size_t i = 0; i < prefill->count; i++) {
        const lw_chat_part *part = &prefill->parts[i];
        if (part->kind == LW_PART_FILE) {
            done += lw_text_file_done(part->file);
            total += part->file->size;
            files++;
            pipes += is_pipe(part->file);
        }
    }
    const lw_skimmer *skimmer = &c->feeder.composer.skimmer;
    bool is_known = pipes == 0;
    if (skimmer->draining > LW_BLOCK) { /* the files are at their ends, but the model is not */
        total = skimmer->draining;
        done = total - lw_min(total, lw_backlog_end(&skimmer->held) - c->stream->tokens);
        is_known = true;
    } else if (skimmer->is_in_text && !c->undo.player.skimming) {
        is_known = false; /* this is the opening, and the files may be far ahead of it */
    } else if (files == 0) {
        done = so_far.tokens - prefill->first_token;
        total = prefill->expected_tokens;
    }
    if (c->undo.player.skimming && c->stream->recorder.tape) {
        (void)lw_show_progress(&c->observer, "skimming", done, is_known ? total : 0,
                               lw_say_tokens(c->skimmed_tokens).text);
    } else if (so_far.tokens > 0 && (files > 0 || total > 0)) {
        lw_phrase detail = lw_phrase_of("%s, %.0f tokens/s", lw_say_tokens(so_far.tokens).text,
                                        (double)so_far.tokens / so_far.seconds);
        (void)lw_show_progress(&c->observer, "reading", done, is_known ? total : 0, detail.text);
    }
}

static bool may_go_on(void *conversation, uint64_t done, uint64_t total)
{
    lw_conversation *c = conversation;
    return c->prefill.is_patient || lw_until_cancelled(&c->observer, done, total);
}

static bool on_prefill(void *conversation, uint64_t done, uint64_t total)
{
    lw_conversation *c = conversation;
    show_progress(c, (lw_tally){c->read.tokens + done, c->read.seconds + lw_seconds() - c->prefill.start});
    return may_go_on(c, done, total);
}

static bool on_whole(void *conversation, uint64_t done, uint64_t total)
{
    lw_conversation *c = conversation;
    (void)lw_show_progress(&c->observer, "reading all", done, total, lw_say_tokens(done).text);
    return may_go_on(c, done, total);
}

/* The snapshot is the way back to before the passages. Without one they only stay, which fails no reply. */
static lw_status show(lw_conversation *c, const lw_event *event)
{
    if (!c->options.one_turn && !lw_undo_has_room(&c->undo) && lw_undo_grow(&c->undo) != LW_OK) {
        lw_notify(&c->observer, LW_NOTICE_NOTE, "what is recalled stays in the state: %s", lw_last_error());
    }
    if (event->kind != LW_EVENT_WHOLE) {
        return lw_undo_play(&c->undo, event, may_go_on, c);
    }
    lw_event notes;
    LW_TRY(lw_player_take_notes(&notes, &c->undo.player, event, on_whole, c));
    lw_status status = lw_undo_play(&c->undo, &notes, may_go_on, c);
    free((char *)notes.text);
    return status;
}

static lw_status play(void *conversation, const lw_event *event)
{
    lw_conversation *c = conversation;
    if (event->kind != LW_EVENT_TOKENS) {
        return lw_event_shows(event) ? show(c, event) : lw_undo_play(&c->undo, event, may_go_on, c);
    }
    LW_TRY(lw_checkpointer_pass(&c->checkpointer, event->tokens, event->length));
    const lw_snapshot *ahead = c->undo.player.ahead;
    uint64_t before = c->stream->tokens;
    uint64_t skimmed = c->stream->skimmed;
    c->prefill.start = lw_seconds();
    lw_status status = lw_undo_play(&c->undo, event, on_prefill, c);
    uint64_t skipped = ahead && !c->undo.player.ahead ? c->checkpointer.skipped : 0;
    c->reused_tokens += skipped;
    skimmed = c->stream->skimmed - skimmed;
    c->skimmed_tokens += skimmed;
    c->read.tokens += c->stream->tokens - before - skipped - skimmed;
    c->read.seconds += c->undo.player.ahead || skimmed > 0 ? 0 : lw_seconds() - c->prefill.start;
    if (skimmed > 0) {
        show_progress(c, c->read);
        LW_TRY(may_go_on(c, 0, 0) ? LW_OK : LW_FAIL(LW_CANCELLED, "reading was cancelled"));
    }
    if (status == LW_OK && reads_for_file(c)) {
        LW_TRY(lw_require_tape(c->stream, c->options.state, &c->observer));
    }
    lw_warn_of_tape(&c->tape_told, c->stream, &c->observer);
    /* What follows the files depends on the prompt, which another call may change. Skimming is as quick as
     * going on from a checkpoint would be. */
    lw_checkpointer_tend(&c->checkpointer, status == LW_OK && c->prefill.is_in_file && skimmed == 0);
    return status;
}

lw_reply lw_conversation_last_reply(const lw_conversation *conversation)
{
    const lw_last_reply *last = &conversation->state.reply;
    bool is_kept = last->fate != LW_REPLY_STAYS && last->length <= LW_MOST_REPLY_BYTES;
    return (lw_reply){is_kept ? conversation->reply_text : NULL, last->length, last->ends_in_space};
}

static bool can_rewrite(const lw_conversation *c)
{
    lw_reply reply = lw_conversation_last_reply(c);
    if (!reply.text) {
        return false;
    }
    lw_frame frame;
    lw_status status = lw_frame_next(&frame, c->setup.format, c->options.system, reply);
    lw_frame_free(&frame);
    if (status != LW_OK) {
        lw_notify(&c->observer, LW_NOTICE_NOTE, "the last reply stays as it was generated: %s",
                  lw_last_error());
    }
    return status == LW_OK;
}

lw_status lw_conversation_catch_up(lw_conversation *conversation)
{
    LW_TRY(lw_conversation_check(conversation));
    return lw_undo_catch_up(&conversation->undo, &conversation->observer);
}

lw_status lw_conversation_settle(lw_conversation *conversation)
{
    LW_TRY(lw_conversation_catch_up(conversation));
    lw_last_reply *last = &conversation->state.reply;
    last->is_due = false;
    if (last->fate != LW_REPLY_WILL_GO) {
        return conversation->state.awaits_reply ? LW_OK : lw_undo_drop_passages(&conversation->undo);
    }
    if (conversation->options.one_turn) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "the template rewrites replies, so a conversation of one_turn cannot go on");
    }
    last->fate = can_rewrite(conversation) ? LW_REPLY_TAKEN_BACK : LW_REPLY_STAYS;
    return (last->fate == LW_REPLY_STAYS ? lw_undo_drop_passages : lw_undo_return)(&conversation->undo);
}

static lw_status open_feeder(lw_conversation *c, bool joins)
{
    c->state.is_open = false;
    c->state.reply = (lw_last_reply){0};

    /* Nothing of a message that was broken off may be left to leak into this one. */
    lw_feeder_close(&c->feeder);
    c->feeder = (lw_feeder){&c->setup, &c->options, c->state.turns, joins,
                            .request = c->options.raw ? NULL : c->request};
    LW_TRY(lw_composer_open(&c->feeder.composer, c->setup.format.tokenizer, &c->stream->budget,
                            c->stream->tokens, play, c));
    c->undo.player.replying = c->stream->budget.guided && c->stream->tokens > 0 && !joins && !c->options.raw;
    c->feeder.composer.replying = c->undo.player.replying;
    return LW_OK;
}

lw_status lw_conversation_begin_message(lw_conversation *conversation)
{
    lw_conversation *c = conversation;
    lw_chat_state *state = &c->state;
    LW_TRY(c->rewrites && c->undo.count == 0 ? lw_undo_grow(&c->undo) : LW_OK);
    lw_reply last_reply = lw_conversation_last_reply(c);
    bool joins = state->is_open;
    if (!joins) {
        state->turns++;
        state->messages[state->turns % LW_RECENT_TURNS] = (lw_gist){0};
        state->replies[state->turns % LW_RECENT_TURNS] = (lw_gist){0};
    }
    LW_TRY(open_feeder(c, joins));
    return lw_feeder_begin(&c->feeder, last_reply);
}

static void add_to_gist(lw_conversation *c, const lw_chat_part *part)
{
    lw_gist *gist = &c->state.messages[c->state.turns % LW_RECENT_TURNS];
    lw_string text = {part->text, part->length};
    lw_phrase label;
    if (part->kind == LW_PART_FILE) {
        const char *name = lw_text_file_name(part->file);
        const char *slash = strrchr(name, '/');
        label = lw_phrase_of("[%s]", slash ? slash + 1 : name);
        text = (lw_string){label.text, strlen(label.text)};
    }
    lw_gist_add(gist, " ", text.length > 0);
    lw_gist_add(gist, text.text, text.length);
}

static lw_status add_parts(lw_conversation *c, const lw_chat_part *parts, size_t count)
{
    size_t files = 0;
    for (size_t i = 0; i < count; i++) {
        files += parts[i].kind == LW_PART_FILE;
    }
    for (size_t i = 0; i < count; i++) {
        add_to_gist(c, &parts[i]);
        c->prefill.is_in_file = parts[i].kind == LW_PART_FILE;
        lw_status status = lw_feeder_add(&c->feeder, &parts[i], files > 1 || c->feeder.joins);
        c->prefill.is_in_file = false;
        LW_TRY(status);
    }
    return LW_OK;
}

static lw_status write_raw(lw_conversation *c, const lw_chat_part *part)
{
    if (part->kind == LW_PART_TOKENS) {
        c->undo.player.replying = false;
        c->prefill.first_token = c->read.tokens;
        c->prefill.expected_tokens = part->length;
        return play(c, &(lw_event){LW_EVENT_TOKENS, part->tokens, .length = part->length});
    }
    LW_TRY(lw_conversation_begin_message(c));
    bool has_source = part->kind == LW_PART_FILE || part->source;
    lw_status status = has_source
                           ? add_parts(c, part, 1)
                           : lw_feeder_write(&c->feeder, part->text, part->length, (lw_span_kind)part->kind);
    status = status == LW_OK ? lw_composer_flush(&c->feeder.composer, 0) : status;
    /* However it ended, what comes next is not of that source. */
    lw_status marked = has_source ? play(c, &(lw_event){LW_EVENT_MARK, .text = "", .first_line = 1}) : LW_OK;
    return status == LW_OK ? marked : status;
}

/* A reply starts at this place of the journal, in place of any other to the same message. */
static void expect_reply(lw_conversation *c, lw_last_reply reply)
{
    reply.is_due = true;
    reply.fate = c->setup.rewrites && !reply.follows_results ? LW_REPLY_WILL_GO : LW_REPLY_STAYS;
    c->state.reply = reply;
    c->state.replies[c->state.turns % LW_RECENT_TURNS] = (lw_gist){0};
    lw_conversation_reseed(c);
}

lw_status lw_conversation_leave_open(lw_conversation *conversation)
{
    lw_conversation *c = conversation;
    LW_TRY(lw_feeder_pause(&c->feeder));
    c->state.is_open = true;
    return lw_undo_take_snapshot(&c->undo);
}

/* The snapshot is where a rewritten reply would start. */
static lw_status open_reply(lw_conversation *c, bool follows_results)
{
    free(c->request);
    c->feeder.request = c->request = NULL;
    if (c->rewrites) {
        LW_TRY(lw_composer_flush(&c->feeder.composer, 0));
        LW_TRY(lw_undo_take_snapshot(&c->undo));
    }
    LW_TRY(lw_feeder_open_reply(&c->feeder, ""));
    LW_TRY(c->rewrites ? LW_OK : lw_undo_take_snapshot(&c->undo));
    lw_thought_start thought = lw_form_of_reply(&c->setup.format, c->feeder.frame.after).thought;
    expect_reply(
        c, (lw_last_reply){.thought = thought, .follows_results = follows_results, .start = c->undo.at});
    return LW_OK;
}

static lw_status ask(lw_conversation *c, lw_event_kind asking)
{
    lw_string question = lw_find_question(&c->feeder.text.finder).words;
    (void)snprintf(c->state.question, sizeof c->state.question, "%.*s",
                   c->options.tools ? (int)question.length : 0, question.text);
    LW_TRY(lw_feeder_ask(&c->feeder, asking));
    return open_reply(c, false);
}

static lw_status read_results(lw_conversation *c, const lw_chat_part *parts, size_t count)
{
    if (c->stream->passages) {
        lw_passages_clear(c->stream->passages);
    }
    LW_TRY(open_feeder(c, false));
    LW_TRY(lw_feeder_add_results(&c->feeder, parts, count,
                                 (lw_string){c->state.question, strlen(c->state.question)}));
    return open_reply(c, true);
}

/* `asking` is as for lw_feeder_ask(), or LW_EVENT_TOKENS if the message stays open. */
static lw_status read_parts(lw_conversation *c, const lw_chat_part *parts, size_t count, lw_event_kind asking)
{
    bool asks = asking != LW_EVENT_TOKENS;
    if (c->options.raw && !asks) {
        c->state.reply = (lw_last_reply){0};
        for (size_t i = 0; i < count; i++) {
            LW_TRY(write_raw(c, &parts[i]));
        }
        return LW_OK;
    }
    if (asks && c->stream->passages) {
        c->state.awaits_reply = false;
        LW_TRY(lw_undo_drop_passages(&c->undo));
        lw_passages_clear(c->stream->passages);
    }
    LW_TRY(lw_conversation_begin_message(c));
    LW_TRY(add_parts(c, parts, count));
    return asks ? ask(c, asking) : lw_conversation_leave_open(c);
}

static lw_status check_parts(const lw_conversation *c, const lw_chat_part *parts, size_t count, bool asks)
{
    for (size_t i = 0; i < count; i++) {
        if (!parts || (unsigned)parts[i].kind > LW_PART_TOKENS) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "part %zu is NULL, or of no known kind", i);
        }
        const lw_chat_part *part = &parts[i];
        const void *content = part->kind == LW_PART_TOKENS ? (const void *)part->tokens : part->text;
        if (part->kind == LW_PART_FILE ? !part->file : !content && part->length > 0) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "the content of part %zu is NULL", i);
        }
        if (part->kind == LW_PART_TOKENS && (asks || !c->options.raw)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "part %zu has tokens, which can only be written as raw text",
                           i);
        }
    }
    return LW_OK;
}

static void begin_step(lw_conversation *c)
{
    lw_journal_place place = c->undo.at;
    lw_reply reply = lw_conversation_last_reply(c);
    lw_undo_add_memo(&c->undo, &c->state, sizeof c->state);
    lw_undo_add_memo(&c->undo, reply.text, reply.text ? reply.length : 0);
    c->state.steps++;
    c->state.last_step = place;
}

static lw_status begin_prefill(lw_conversation *c, const lw_chat_part *parts, size_t count)
{
    c->prefill = (lw_prefill){parts, .count = count};
    c->undo.player.skimming = false;
    for (size_t i = 0; i < count && reads_for_file(c); i++) {
        c->prefill.is_patient =
            c->prefill.is_patient || (parts[i].kind == LW_PART_FILE && is_pipe(parts[i].file));
    }
    bool is_first = !c->has_read;
    c->has_read = true;
    c->checkpointer.due = INFINITY;
    return is_first && reads_for_file(c) ? lw_checkpointer_open(&c->checkpointer, &c->undo.player,
                                                                &c->options, &c->lock.seen, parts, count)
                                         : LW_OK;
}

/* What came from a pipe cannot be had again, and an interruption may be the only way to end one. */
static bool can_salvage(const lw_conversation *c, lw_status status)
{
    bool has_failed = status == LW_CANCELLED;
    for (size_t i = 0; i < c->prefill.count; i++) {
        has_failed =
            has_failed || (c->prefill.parts[i].kind == LW_PART_FILE && c->prefill.parts[i].file->failed);
    }
    return has_failed && c->prefill.is_patient;
}

/* Passes the status on. A stream cannot unread, so without a journal the message ends where it broke off, and
 * the next turn closes it. */
static lw_status recover(lw_conversation *c, lw_status status, const lw_chat_state *before, uint64_t start)
{
    char cause[LW_ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    if (c->options.undoes) {
        if (lw_conversation_undo(c) != LW_OK) {
            lw_notify(&c->observer, LW_NOTICE_WARNING, "the model keeps the part that it has read: %s",
                      lw_last_error());
        }
    } else if (can_salvage(c, status)) {
        LW_TRY(c->options.raw ? ask(c, LW_EVENT_TOKENS) : lw_conversation_leave_open(c));
        c->is_salvaged = true;
    } else if (c->stream->tokens == start) {
        c->state = *before;
    } else if (c->stream->tokens < c->stream->budget.shape.sinks && !c->options.raw) {
        lw_conversation_reset(c); /* half a system prompt would be pinned for good */
    }
    return LW_FAIL(status, "%s", cause);
}

static lw_status read_message(lw_conversation *c, const lw_chat_part *parts, size_t count,
                              lw_event_kind asking, bool are_results)
{
    LW_TRY(lw_conversation_check(c));
    c->is_salvaged = false;
    LW_TRY(check_parts(c, parts, count, asking != LW_EVENT_TOKENS));
    LW_TRY(lw_conversation_catch_up(c));
    if (c->generator.has_begun) { /* one that has not begun is for this message */
        lw_generator_close(&c->generator);
    }
    if (c->options.undoes) {
        begin_step(c);
    }
    if (are_results && c->state.reply.fate == LW_REPLY_WILL_GO) {
        c->state.reply.fate = LW_REPLY_STAYS;
    }
    lw_status status = lw_conversation_settle(c);
    lw_chat_state before = c->state;
    uint64_t start = c->stream->tokens;
    status = status == LW_OK ? begin_prefill(c, parts, count) : status;
    if (status == LW_OK) {
        status = are_results ? read_results(c, parts, count) : read_parts(c, parts, count, asking);
    }
    status = status == LW_OK ? lw_checkpointer_check_passed(&c->checkpointer) : status;
    status = status == LW_OK ? LW_OK : recover(c, status, &before, start);
    for (size_t i = 0; i < count; i++) {
        if (parts[i].kind == LW_PART_FILE && parts[i].file->rereadable) {
            lw_text_file_close(parts[i].file); /* so that another try starts at its start */
        }
    }
    c->prefill = (lw_prefill){0};
    lw_end_progress(&c->observer);
    return status;
}

lw_status lw_conversation_write(lw_conversation *conversation, const lw_chat_part *parts, size_t count)
{
    return read_message(conversation, parts, count, LW_EVENT_TOKENS, false);
}

lw_status lw_conversation_send(lw_conversation *conversation, const lw_chat_part *parts, size_t count)
{
    return read_message(conversation, parts, count, LW_EVENT_RECALL, false);
}

lw_status lw_conversation_send_whole(lw_conversation *conversation, const lw_chat_part *parts, size_t count)
{
    lw_conversation *c = conversation;
    LW_TRY(lw_conversation_check(c));
    LW_TRY(lw_chat_check_whole(c->stream->budget.recall_slots, c->options.raw, &c->observer));
    return read_message(c, parts, count, LW_EVENT_WHOLE, false);
}

lw_status lw_conversation_send_results(lw_conversation *conversation, const lw_chat_part *results,
                                       size_t count)
{
    lw_conversation *c = conversation;
    LW_TRY(lw_conversation_check(c));
    if (c->setup.tools.count == 0 || c->state.turns == 0 || c->state.is_open ||
        c->state.reply.fate == LW_REPLY_TAKEN_BACK) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "results can only follow a reply that has called tools");
    }
    if (!results || count == 0 || count > LW_MOST_CALLS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "there must be 1 to %d results", LW_MOST_CALLS);
    }
    for (size_t i = 0; i < count; i++) {
        if (!lw_tools_find(&c->setup.tools, results[i].source)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a result is of '%.200s', which is not among the tools",
                           results[i].source ? results[i].source : "");
        }
    }
    return read_message(c, results, count, LW_EVENT_RECALL, true);
}

lw_status lw_conversation_recall(lw_conversation *conversation, const char *question, size_t length)
{
    LW_TRY(lw_conversation_catch_up(conversation));
    if (!question && length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the question is NULL");
    }
    if (conversation->options.undoes && length > LW_TAPE_NAME_BYTES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a question that can be undone has at most %d bytes",
                       LW_TAPE_NAME_BYTES);
    }
    if (!conversation->stream->passages) {
        return LW_OK;
    }
    LW_TRY(lw_undo_drop_passages(&conversation->undo));
    conversation->state.awaits_reply = true;
    return play(conversation, &(lw_event){LW_EVENT_RECALL, .text = question, .length = length});
}

static lw_status require_step(lw_conversation *c)
{
    LW_TRY(lw_conversation_check(c));
    lw_generator_close(&c->generator);
    return c->state.steps > 0 ? LW_OK : LW_FAIL(LW_ERROR_ARGUMENT, "there is no step to go back on");
}

lw_status lw_conversation_undo(lw_conversation *conversation)
{
    LW_TRY(require_step(conversation));
    const lw_journal *journal = &conversation->undo.journal;
    lw_journal_place start = conversation->state.last_step;
    lw_journal_place place = start;
    lw_journal_record record;
    lw_chat_state before;
    LW_TRY(lw_journal_read(&record, &before, sizeof before, &place, journal));
    LW_TRY(lw_journal_read(&record, conversation->reply_text, LW_MOST_REPLY_BYTES, &place, journal));
    conversation->state = before;
    conversation->state.reply.is_due = false;
    return lw_undo_cut(&conversation->undo, start);
}

lw_status lw_conversation_retry(lw_conversation *conversation)
{
    LW_TRY(require_step(conversation));
    lw_last_reply reply = conversation->state.reply;
    if (reply.start == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the latest step has no reply to retry");
    }
    LW_TRY(lw_undo_cut(&conversation->undo, reply.start));
    expect_reply(conversation, (lw_last_reply){.thought = reply.thought,
                                               .follows_results = reply.follows_results,
                                               .retries = reply.retries + 1,
                                               .start = reply.start});
    return LW_OK;
}
