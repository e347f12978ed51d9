#include "chat/conversation.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/api.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/wording.h"

/* JSON readers hold whole numbers in doubles. */
#define MOST_SAVED (UINT64_C(1) << 53)

enum {
    USUAL_SNAPSHOTS = 3
};

static lw_status check_seed(uint64_t seed, const lw_observer *observer)
{
    return seed <= MOST_SAVED || seed == LW_ANY_SEED
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT, "%s must be at most 2^53", lw_spell(observer, "seed"));
}

static lw_status check_options(const lw_conversation_options *options)
{
    const lw_observer *observer = options->observer;
    if ((unsigned)options->attention > LW_ATTENTION_WINDOW) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a kind of attention", (int)options->attention);
    }
    if ((unsigned)options->think > LW_THINK_ON) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a choice for %s", (int)options->think,
                       lw_spell(observer, "think"));
    }
    if (options->raw && options->tools) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a chat, and cannot go with raw text",
                       lw_spell(observer, "tools"));
    }
    if (options->memory > MOST_SAVED || options->tape_limit > MOST_SAVED) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be at most 2^53",
                       lw_spell(observer, options->memory > MOST_SAVED ? "memory" : "tape_limit"));
    }
    if (options->snapshots > LW_MOST_SNAPSHOTS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be at most %d", lw_spell(observer, "snapshots"),
                       LW_MOST_SNAPSHOTS);
    }
    if (options->read_only && !options->state) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs %s", lw_spell(observer, "read_only"),
                       lw_spell(observer, "state"));
    }
    LW_TRY(check_seed(options->seed, observer));
    return lw_chat_check_template(options);
}

static bool copy_string(const char **text)
{
    const char *given = *text;
    *text = given ? lw_format("%s", given) : NULL;
    return *text || !given;
}

static lw_status prepare(lw_conversation *c, const lw_conversation_options *options)
{
    lw_conversation_options chosen = LW_CONVERSATION_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_conversation_options"));
    LW_TRY(lw_observer_read(&c->observer, chosen.observer));
    chosen.observer = &c->observer;
    const char **strings[] = {&chosen.system, &chosen.chat_template, &chosen.tape_folder, &chosen.state,
                              &chosen.tools};
    size_t copied = 0;
    for (size_t i = 0; i < LW_COUNT(strings); i++) {
        copied += copy_string(strings[i]);
    }
    c->options = c->given = chosen;
    c->reply_text = lw_alloc(LW_MOST_REPLY_BYTES, 1);
    LW_TRY(c->reply_text && copied == LW_COUNT(strings) ? check_options(&chosen) : LW_ERROR_MEMORY);
    return chosen.state ? lw_conversation_open_file(c) : LW_OK;
}

lw_status lw_conversation_create(lw_conversation **out, const lw_model *model,
                                 const lw_conversation_options *options)
{
    *out = lw_alloc(1, sizeof **out);
    lw_status status = *out ? prepare(*out, options) : LW_ERROR_MEMORY;
    if (status == LW_OK && model) {
        status = lw_conversation_start(*out, model);
    }
    if (status != LW_OK) {
        lw_conversation_free(*out);
        *out = NULL;
    }
    return status;
}

void lw_conversation_free(lw_conversation *conversation)
{
    lw_conversation *c = conversation;
    if (!c) {
        return;
    }
    lw_generator_close(&c->generator);
    lw_checkpointer_close(&c->checkpointer);
    lw_feeder_close(&c->feeder);
    lw_undo_close(&c->undo);
    lw_chat_setup_close(&c->setup);
    lw_saved_chat_free(&c->saved);
    lw_state_lock_release(&c->lock);
    free(c->reply_text);
    free((char *)c->given.system);
    free((char *)c->given.chat_template);
    free((char *)c->given.tape_folder);
    free((char *)c->given.state);
    free((char *)c->given.tools);
    free(c->request);
    free(c);
}

static lw_status create_stream(lw_conversation *c)
{
    uint32_t pinned = 0;
    lw_stream_options options;
    LW_TRY(lw_chat_count_pinned(&pinned, &c->setup, &c->options));
    LW_TRY(lw_chat_plan(&options, &c->setup, pinned, &c->options));
    LW_TRY(lw_stream_create(&c->undo.player.stream, c->setup.model, &options));
    return c->options.state ? lw_require_tape(c->undo.player.stream, c->options.state, &c->observer) : LW_OK;
}

/* Snapshots beyond those that are needed only save time, so the default gives way to a small memory. */
static lw_status grow_snapshots(lw_conversation *c, size_t needed)
{
    lw_undo *undo = &c->undo;
    while (undo->count < needed) {
        LW_TRY(lw_undo_grow(undo));
    }
    bool is_chosen = c->options.snapshots >= 0;
    while (undo->count < (is_chosen ? (size_t)c->options.snapshots : USUAL_SNAPSHOTS)) {
        /* None has its pages yet, so the machine must have room for all of them and the state at once. */
        lw_status status =
            lw_require_memory((undo->count + 2) * lw_stream_info_of(c->stream).state_bytes, "the snapshots");
        status = status == LW_OK ? lw_undo_grow(undo) : status;
        if (status != LW_OK && is_chosen) {
            return LW_FAIL(status, "%s; lower %s", lw_last_error(), lw_spell(&c->observer, "snapshots"));
        }
        if (status != LW_OK) {
            lw_notify(&c->observer, LW_NOTICE_NOTE,
                      "there is memory for only %zu of the snapshots, so undoing is slower", undo->count);
            break;
        }
    }
    return LW_OK;
}

static lw_status open_journal(lw_conversation *c)
{
    bool has_past = c->stream->tokens > 0;
    lw_journal_open(&c->undo.journal, c->options.tape_folder);
    LW_TRY(grow_snapshots(c, (size_t)has_past + (size_t)c->rewrites));
    LW_TRY(has_past ? lw_undo_take_snapshot(&c->undo) : LW_OK);
    c->undo.keeps_first = has_past;
    return LW_OK;
}

static void warn_of_disk(const lw_conversation *c)
{
    uint64_t room = c->lock.lock_path ? lw_state_lock_room(&c->lock) : UINT64_MAX;
    uint64_t needed = lw_stream_info_of(c->stream).state_bytes;
    if (room < needed) {
        lw_notify(&c->observer, LW_NOTICE_WARNING,
                  "a full state takes about %s, but the disk of %s has %s free", lw_say_bytes(needed).text,
                  c->options.state, lw_say_bytes(room).text);
    }
}

lw_status lw_conversation_start(lw_conversation *conversation, const lw_model *model)
{
    lw_conversation *c = conversation;
    if (!c || c->setup.model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the conversation is NULL, or has been given its model");
    }
    LW_TRY(lw_model_check_runnable(model));
    c->setup.model = model;
    LW_TRY(c->is_resumed ? lw_conversation_resume(c, model) : LW_OK);
    lw_chat_setup_init(&c->setup, model, &c->options);
    LW_TRY(lw_chat_setup_open(&c->setup, lw_model_tokenizer(model), &c->options, c->saved.chat_template));
    LW_TRY(lw_chat_setup_check(&c->setup, &c->options));
    LW_TRY(c->is_resumed ? LW_OK : create_stream(c));
    c->stream = c->undo.player.stream;
    c->undo.player.format = &c->setup.format;
    c->rewrites = c->setup.rewrites && !c->options.one_turn;
    lw_warn_of_tape(&c->tape_told, c->stream, &c->observer);
    warn_of_disk(c);
    LW_TRY(c->options.undoes ? open_journal(c) : LW_OK);
    c->is_started = true;
    return c->given.seed == LW_ANY_SEED ? LW_OK : lw_conversation_seed(c, c->given.seed);
}

lw_status lw_conversation_check(const lw_conversation *conversation)
{
    if (!conversation || !conversation->is_started) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the conversation is NULL, or has not been started");
    }
    return conversation->undo.player.ahead
               ? LW_FAIL(LW_ERROR_ARGUMENT, "the conversation failed on its way to a checkpoint")
               : LW_OK;
}

lw_status lw_conversation_get_info(lw_conversation_info *out, const lw_conversation *conversation)
{
    const lw_conversation *c = conversation;
    if (!c) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the conversation is NULL");
    }
    lw_conversation_info info = {
        .size = sizeof info,
        .options = &c->options,
        .model = c->saved.model,
        .revision = c->saved.revision,
        .weights = c->saved.weights,
        .is_resumed = c->is_resumed,
        .is_open = c->state.is_open,
        .has_checkpoint = c->checkpointer.is_there,
        .is_salvaged = c->is_salvaged,
        .turns = c->state.turns,
        .retries = c->state.reply.retries,
        .steps = c->state.steps,
        .seed = c->options.seed,
        .reused_tokens = c->reused_tokens,
        .read_tokens = c->read.tokens + c->skimmed_tokens,
        .read_seconds = c->read.seconds,
        .generated_tokens = c->generated.tokens,
        .generated_seconds = c->generated.seconds,
        .snapshots = c->undo.count,
        .journal_bytes = c->undo.journal.is_open ? c->undo.journal.store.bytes : 0,
        .file_bytes = (uint64_t)c->lock.seen.st_size,
        .skimmed_tokens = c->skimmed_tokens,
    };
    for (size_t i = 0; i < c->undo.count; i++) {
        info.snapshot_bytes += lw_snapshot_bytes(c->undo.snapshots[i].copy);
    }
    return lw_write_info(out, &info, "lw_conversation_info");
}

const lw_stream *lw_conversation_stream(const lw_conversation *conversation)
{
    return conversation->stream;
}

lw_status lw_conversation_logits(const float **out, lw_conversation *conversation)
{
    *out = NULL;
    LW_TRY(lw_conversation_catch_up(conversation));
    LW_TRY(lw_stream_settle(conversation->stream));
    *out = lw_stream_logits(conversation->stream);
    return LW_OK;
}

bool lw_conversation_get_turn(const char **message, const char **reply, const lw_conversation *conversation,
                              uint64_t turn)
{
    bool is_known = lw_is_recent(&conversation->state, turn);
    *message = is_known ? conversation->state.messages[turn % LW_RECENT_TURNS].text : "";
    *reply = is_known ? conversation->state.replies[turn % LW_RECENT_TURNS].text : "";
    return is_known;
}

void lw_conversation_reseed(lw_conversation *conversation)
{
    const lw_conversation *c = conversation;
    uint64_t seed = c->options.seed == LW_ANY_SEED ? 0 : c->options.seed;
    /* Raw text that was only written has the seed as it would have had it from the start. */
    bool has_turns = !c->options.raw || c->state.reply.is_due || c->is_resumed;
    lw_stream_seed(c->stream, has_turns ? lw_reply_seed(seed, c->state.turns, c->state.reply.retries) : seed);
}

lw_status lw_conversation_seed(lw_conversation *conversation, uint64_t seed)
{
    LW_TRY(lw_conversation_check(conversation));
    LW_TRY(check_seed(seed, &conversation->observer));
    uint64_t *own = &conversation->options.seed;
    uint32_t drawn = 0; /* short enough to retype */
    if (seed == LW_ANY_SEED && *own == LW_ANY_SEED) {
        if (getentropy(&drawn, sizeof drawn) != 0) {
            return LW_FAIL(LW_ERROR_IO, "cannot draw a random seed (%s); give %s", strerror(errno),
                           lw_spell(&conversation->observer, "seed"));
        }
        seed = drawn;
    }
    if (seed != LW_ANY_SEED && seed != *own) {
        *own = seed;
        lw_conversation_reseed(conversation);
    }
    return LW_OK;
}

lw_status lw_conversation_seed_reply(lw_conversation *conversation, uint64_t seed)
{
    LW_TRY(lw_conversation_seed(conversation, LW_ANY_SEED)); /* now, so that the reply draws none */
    lw_stream_seed(conversation->stream, seed);
    return LW_OK;
}

void lw_conversation_reset(lw_conversation *conversation)
{
    lw_generator_close(&conversation->generator);
    lw_undo_reset(&conversation->undo);
    conversation->state = (lw_chat_state){0};
    conversation->reused_tokens = 0;
    conversation->skimmed_tokens = 0;
    conversation->read = (lw_tally){0};
    conversation->generated = (lw_tally){0};
    lw_conversation_reseed(conversation);
}

void lw_warn_of_tape(lw_recall_state *told, const lw_stream *stream, const lw_observer *observer)
{
    lw_recall_info info = lw_recall_info_of(stream);
    if (info.state != *told && info.state == LW_RECALL_FULL) {
        lw_notify(observer, LW_NOTICE_WARNING, "%s; %s allows more", info.message,
                  lw_spell(observer, "tape_limit"));
    } else if (info.state != *told && info.state == LW_RECALL_FAILED) {
        lw_notify(observer, LW_NOTICE_WARNING, "recall is off: %s; %s puts the tape elsewhere", info.message,
                  lw_spell(observer, "tape_folder"));
    }
    *told = info.state;
}

lw_status lw_require_tape(const lw_stream *stream, const char *path, const lw_observer *observer)
{
    lw_status status = lw_recorder_check_savable(&stream->recorder, path);
    return status == LW_OK ? LW_OK
                           : LW_FAIL(status, "%s; %s puts the tape elsewhere", lw_last_error(),
                                     lw_spell(observer, "tape_folder"));
}
