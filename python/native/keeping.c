/* A session's life: opening it, and keeping it in a snapshot or a file. */
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "base/memory.h"
#include "engine.h"
#include "host.h"

static lw_status open_session(lw_python_session *out, const lw_python_model *model, char *const *words,
                              uint64_t seed)
{
    cli_session *session = &out->session;
    LW_TRY(lw_python_parse(&out->given, words));
    LW_TRY(cli_session_prepare(session, &out->given));
    session->model = model->model;
    session->model_name = model->name;
    session->revision = model->revision;
    LW_TRY(cli_session_open(session));

    cli_conversation *conversation = &session->conversation;
    if (!conversation->has_seed) {
        conversation->has_seed = true;
        conversation->seed = seed;
        cli_conversation_seed(conversation);
    }
    if (!session->is_resumed) {
        LW_TRY(cli_conversation_allow_turns(conversation));
    }
    return conversation->rewrites
               ? cli_snapshots_grow(&conversation->timeline.snapshots, conversation->stream)
               : LW_OK;
}

lw_status lw_python_open(void *listener, lw_python_session **out, const lw_python_model *model,
                         char *const *words, uint64_t seed)
{
    *out = lw_alloc(1, sizeof **out);
    lw_status status = *out ? LW_HOSTED(listener, open_session(*out, model, words, seed)) : LW_ERROR_MEMORY;
    if (status != LW_OK) {
        lw_python_close(*out);
        *out = NULL;
    }
    return status;
}

void lw_python_close(lw_python_session *session)
{
    if (!session) {
        return;
    }
    lw_generator_close(&session->generator);
    /* These are the model's. */
    session->session.model = NULL;
    session->session.model_name = NULL;
    session->session.revision = NULL;
    cli_session_close(&session->session);
    cli_settings_free(&session->given);
    free(session);
}

lw_stream *lw_python_stream(const lw_python_session *session)
{
    return session->session.conversation.stream;
}

const lw_model *lw_python_session_model(const lw_python_session *session)
{
    return session->session.model;
}

bool lw_python_is_raw(const lw_python_session *session)
{
    return session->session.settings.raw;
}

lw_status lw_python_save(void *listener, lw_python_session *session, const char *path, uint64_t flags)
{
    return LW_HOSTED(listener, cli_session_save_copy(&session->session, path, flags));
}

struct lw_python_snapshot {
    lw_snapshot *copy;
    cli_standing standing;
    size_t reply_length;
    char reply[]; /* the last one, if the template is yet to rewrite it */
};

static lw_status take(lw_python_snapshot **out, cli_conversation *conversation)
{
    LW_TRY(cli_conversation_settle(conversation));
    lw_reply reply = cli_conversation_last_reply(conversation);
    lw_python_snapshot *snapshot = lw_alloc(1, sizeof *snapshot + (reply.text ? reply.length : 0));
    if (!snapshot) {
        return LW_ERROR_MEMORY;
    }
    snapshot->standing = conversation->standing;
    if (reply.text) {
        snapshot->reply_length = reply.length;
        memcpy(snapshot->reply, reply.text, reply.length);
    }
    lw_status status = lw_snapshot_take(&snapshot->copy, conversation->stream);
    if (status != LW_OK) {
        free(snapshot);
        return status;
    }
    *out = snapshot;
    return LW_OK;
}

lw_status lw_python_snapshot_take(void *listener, lw_python_session *session, lw_python_snapshot **out)
{
    *out = NULL;
    return LW_HOSTED(listener, take(out, &session->session.conversation));
}

lw_status lw_python_snapshot_restore(lw_python_session *session, const lw_python_snapshot *snapshot)
{
    cli_conversation *conversation = &session->session.conversation;
    LW_TRY(lw_snapshot_restore(conversation->stream, snapshot->copy));
    conversation->timeline.snapshots.used = 0; /* it was of a later turn */
    conversation->standing = snapshot->standing;
    memcpy(conversation->reply_text, snapshot->reply, snapshot->reply_length);
    return LW_OK;
}

void lw_python_snapshot_free(lw_python_snapshot *snapshot)
{
    if (snapshot) {
        lw_snapshot_free(snapshot->copy);
        free(snapshot);
    }
}
