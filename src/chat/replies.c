/* A conversation's replies. */
#include <stdlib.h>

#include "base/api.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/observer.h"
#include "chat/conversation.h"

/* A template would not know a call in a reply's text, so a reply that has one stays as it is. */
static bool hear(void *conversation, const lw_reply_piece *piece)
{
    lw_conversation *c = conversation;
    if (piece->token >= 0) {
        lw_undo_add_generated(&c->undo, piece->token);
        c->generated.tokens++;
    }
    lw_gist_add(&c->state.replies[c->state.turns % LW_RECENT_TURNS], piece->text, piece->length);
    lw_last_reply *last = &c->state.reply;
    last->fate = c->generator.reader.call_count > 0 ? LW_REPLY_STAYS : last->fate;
    lw_string written = piece->written;
    if (written.length > 0) {
        last->ends_in_space = written.text[written.length - 1] == ' ';
        if (last->fate == LW_REPLY_WILL_GO && last->length + written.length <= LW_MOST_REPLY_BYTES) {
            memcpy(c->reply_text + last->length, written.text, written.length);
        }
        last->length += written.length;
    }
    return lw_check_cancelled(&c->observer) == LW_OK;
}

/* A retry of a greedy reply draws no seed, so that it can be repeated too. */
static lw_status choose_options(lw_generate_options *out, lw_conversation *c,
                                const lw_generate_options *given)
{
    *out = (lw_generate_options)LW_GENERATE_OPTIONS_INIT;
    LW_TRY(lw_conversation_check(c));
    LW_TRY(lw_read_options(out, given, "lw_generate_options"));
    out->starts_text = !c->options.raw;
    lw_sampling sampling;
    LW_TRY(lw_sampling_read(&sampling, out->sampling, c->setup.model));
    return sampling.temperature > 0 && c->state.reply.retries == 0 ? lw_conversation_seed(c, LW_ANY_SEED)
                                                                   : LW_OK;
}

static lw_status require_reply_due(lw_conversation *c)
{
    LW_TRY(lw_conversation_catch_up(c));
    c->form = lw_form_of_reply(&c->setup.format, jinja_own(""));
    c->form.thought = c->state.reply.thought;
    return c->options.raw || c->state.reply.is_due
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT, "no reply is due: send a message first");
}

static void count_generated(lw_conversation *c, double start, bool is_over)
{
    free(c->request);
    c->request = NULL;
    c->state.awaits_reply = false;
    c->generated.seconds += lw_seconds() - start;
    c->state.reply.is_due = c->state.reply.is_due && !is_over;
    lw_warn_of_tape(&c->tape_told, c->stream, &c->observer);
}

static lw_status open_generator(lw_conversation *c, const lw_generate_options *options)
{
    lw_generator_close(&c->generator);
    LW_TRY(lw_tools_choose(&c->setup.tools, options->tool_choice));
    c->setup.tools.calls_once = c->setup.tools.calls_once || options->calls_once;
    const lw_generator_hooks hooks = {.user = c, .form = c->options.raw ? NULL : &c->form, .on_piece = hear};
    lw_status status = lw_generator_open(&c->generator, c->stream, options, &hooks);
    if (status != LW_OK) {
        lw_generator_close(&c->generator);
    }
    return status;
}

lw_status lw_conversation_reply(lw_finish *finish, lw_conversation *conversation,
                                const lw_generate_options *options)
{
    lw_generate_options chosen;
    LW_TRY(choose_options(&chosen, conversation, options));
    LW_TRY(require_reply_due(conversation));
    double start = lw_seconds();
    lw_status status = open_generator(conversation, &chosen);
    status = status == LW_OK ? lw_generator_run(finish, &conversation->generator) : status;
    count_generated(conversation, start, true);
    return status;
}

lw_status lw_conversation_begin_reply(lw_conversation *conversation, const lw_generate_options *options)
{
    lw_generate_options chosen;
    LW_TRY(choose_options(&chosen, conversation, options));
    LW_TRY(open_generator(conversation, &chosen));
    free(conversation->request);
    conversation->request = NULL;
    bool is_ahead = chosen.schema && !conversation->options.raw;
    return is_ahead ? lw_append(&conversation->request, "%s", chosen.schema->request) : LW_OK;
}

lw_status lw_conversation_step(lw_reply_step *out, lw_conversation *conversation)
{
    LW_TRY(require_reply_due(conversation));
    lw_generator *generator = &conversation->generator;
    if (!generator->stream || generator->is_over) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "no reply is under way: call lw_conversation_begin_reply()");
    }
    LW_TRY(lw_write_info(out, &(lw_reply_step)LW_REPLY_STEP_INIT, "lw_reply_step"));
    double start = lw_seconds();
    lw_reply_piece piece;
    LW_TRY(lw_generator_next(&piece, generator));
    (void)hear(conversation, &piece);
    LW_TRY(lw_generator_feed(generator));
    LW_TRY(generator->is_over ? lw_stream_settle(conversation->stream) : LW_OK);
    count_generated(conversation, start, generator->is_over);
    lw_reply_step step = {sizeof step, piece.token,  generator->finish,    generator->is_over,
                          piece.text,  piece.length, piece.reasoning.text, piece.reasoning.length};
    return lw_write_info(out, &step, "lw_reply_step");
}

bool lw_conversation_get_call(const char **name, const char **arguments, const lw_conversation *conversation,
                              size_t index)
{
    const lw_reply_reader *reader = conversation ? &conversation->generator.reader : NULL;
    if (!reader || index >= reader->call_count || !reader->calls[index].is_complete) {
        return false;
    }
    *name = reader->calls[index].name;
    *arguments = reader->calls[index].arguments.text;
    return true;
}
