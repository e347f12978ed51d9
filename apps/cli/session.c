#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "bound.h"
#include "download.h"
#include "output.h"
#include "recalled.h"
#include "signals.h"
#include "stream/state_file.h"
#include "wording.h"

static lw_status adopt_note(cli_session *session, char *text, size_t length)
{
    cli_state_note_free(&session->note);
    LW_TRY(cli_state_note_parse(&session->note, text, length, session->given->state));
    return cli_bound_adopt(&session->settings, session->given, &session->note);
}

/* An empty file, as mktemp leaves it, is as good as none. */
static bool holds_something(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_size > 0 : errno != ENOENT;
}

lw_status cli_session_prepare(cli_session *out, const cli_settings *settings)
{
    *out = (cli_session){.given = settings, .settings = *settings};
    LW_TRY(cli_check_sampling(settings));
    if (!settings->state) {
        return settings->read_only ? LW_FAIL(LW_ERROR_ARGUMENT, "--read-only needs --state") : LW_OK;
    }
    if (cli_is_standard_input(settings->state)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--state needs a file, and cannot be a pipe");
    }
    out->saves = !settings->read_only;
    if (out->saves) {
        cli_catch_endings();
        LW_TRY(cli_claim_take(&out->claim, settings->state));
    }
    out->is_resumed = !out->saves || holds_something(settings->state);
    if (!out->is_resumed) {
        return LW_OK;
    }
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_state_file_read_note(&text, &length, settings->state));
    lw_status status = adopt_note(out, text, length);
    free(text);
    return status;
}

void cli_session_close(cli_session *session)
{
    cli_conversation_close(&session->conversation);
    lw_model_free(session->model);
    free(session->model_name);
    free(session->revision);
    cli_state_note_free(&session->note);
    cli_claim_drop(&session->claim);
}

typedef struct loading {
    cli_session *session;
    lw_status status; /* of the note */
    char failure[LW_ERROR_BYTES];
} loading;

/* With --read-only, the file may have been saved again since its note was first read. */
static bool on_note(void *user, const void *note, size_t length)
{
    loading *load = user;
    char *text = lw_alloc(length + 1, 1);
    load->status = text ? adopt_note(load->session, memcpy(text, note, length), length) : LW_ERROR_MEMORY;
    (void)snprintf(load->failure, sizeof load->failure, "%s", lw_last_error());
    free(text);
    return load->status == LW_OK;
}

static bool on_load_progress(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    cli_progress("loading the state", done, total, cli_bytes(done).text);
    return !cli_interrupted();
}

static lw_status resume(cli_session *session)
{
    loading load = {.session = session};
    lw_stream_load_options options = LW_STREAM_LOAD_OPTIONS_INIT;
    options.tape_folder = session->given->tape_folder;
    options.on_note = on_note;
    options.on_progress = on_load_progress;
    options.user = &load;

    lw_stream *stream = NULL;
    lw_status status = lw_stream_load(&stream, session->model, session->given->state, &options);
    cli_progress_end();
    if (load.status != LW_OK) {
        return LW_FAIL(load.status, "%s", load.failure);
    }
    if (status == LW_ERROR_ARGUMENT) {
        return LW_FAIL(status, "%s; it was made with --model %s", lw_last_error(),
                       session->note.settings.model);
    }
    LW_TRY(status);
    LW_TRY(cli_conversation_resume(&session->conversation, session->model, &session->settings, stream,
                                   &session->note));
    lw_stream_info state = cli_stream_info(stream);
    return cli_bound_check_sizes(session->given, &session->note, &state);
}

static lw_status load_model(cli_session *session)
{
    lw_status status = cli_load_model(&session->model, &session->settings);
    if (status == LW_ERROR_IO && session->is_resumed && !cli_given(session->given, CLI_MODEL)) {
        return LW_FAIL(status,
                       "%s was made with a model that cannot be loaded, so give its place with -m: %s",
                       session->given->state, lw_last_error());
    }
    return status;
}

lw_status cli_session_open(cli_session *session)
{
    cli_conversation *conversation = &session->conversation;
    if (!session->model) {
        LW_TRY(load_model(session));
    }
    LW_TRY(session->is_resumed ? resume(session)
                               : cli_conversation_open(conversation, session->model, &session->settings));

    uint64_t room = session->saves ? cli_claim_room(&session->claim) : UINT64_MAX;
    uint64_t needed = cli_stream_info(conversation->stream).state_bytes;
    if (room < needed) {
        cli_warn("a full state takes about %s, but the disk of %s has %s free", cli_bytes(needed).text,
                 session->given->state, cli_bytes(room).text);
    }
    return LW_OK;
}

lw_status cli_session_allow_turns(cli_session *session)
{
    /* Now, since `pull` may move the revision on before the first save. */
    LW_TRY(cli_pin_model(&session->model_name, &session->revision, &session->settings));
    return session->is_resumed ? LW_OK : cli_conversation_allow_turns(&session->conversation);
}

static lw_status print_note(char **out, const cli_session *session)
{
    const cli_conversation *conversation = &session->conversation;
    const lw_chat_template *custom = conversation->markup.custom;
    lw_reply reply = cli_conversation_last_reply(conversation);
    cli_state_note note = {.settings = session->settings,
                           .has_seed = conversation->has_seed,
                           .seed = conversation->seed,
                           .standing = conversation->standing,
                           .reply = {reply.text, reply.length}};
    note.settings.model = session->model_name;
    note.settings.revision = session->revision;
    if (custom) {
        note.chat_template = (lw_string){custom->source, custom->length};
    }
    return cli_state_note_print(out, &note);
}

static bool on_save_progress(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    cli_progress("saving the state", done, total, cli_bytes(done).text);
    return true;
}

static lw_status save(cli_session *session, cli_claim *claim, uint64_t flags)
{
    cli_conversation *conversation = &session->conversation;
    LW_TRY(cli_conversation_settle(conversation));
    LW_TRY(cli_claim_check(claim));
    if (!session->settings.raw) {
        /* Each reply is seeded anew, so the file need not show whether the last was sampled or replayed. */
        lw_stream_seed(conversation->stream, 0);
    }
    char *note = NULL;
    LW_TRY(print_note(&note, session));
    lw_stream_save_options options = LW_STREAM_SAVE_OPTIONS_INIT;
    options.note = note;
    options.note_length = strlen(note);
    options.on_progress = on_save_progress;
    options.flags = flags;
    lw_status status = lw_stream_save(conversation->stream, claim->path, &options);
    cli_claim_renew(claim); /* even a save that failed may have got as far as replacing the file */
    cli_progress_end();
    free(note);
    return status;
}

lw_status cli_session_save(cli_session *session)
{
    return session->saves ? save(session, &session->claim, 0) : LW_OK;
}

lw_status cli_session_save_copy(cli_session *session, const char *path, uint64_t flags)
{
    cli_claim claim;
    LW_TRY(cli_claim_take(&claim, path));
    lw_status status = save(session, &claim, flags);
    cli_claim_drop(&claim);
    return status;
}

lw_status cli_session_insist(lw_status status)
{
    if (status != LW_OK && status != LW_CANCELLED) {
        cli_clear_interrupt();
        cli_forget_output();
    }
    return status;
}
