/* Keeping a conversation: in a file, and in a snapshot. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/observer.h"
#include "base/wording.h"
#include "chat/conversation.h"
#include "stream/state_file.h"
#include "textfile/text_file.h"

/* The text ends with a NUL, and may be changed. */
static lw_status adopt_note(lw_conversation *c, char *text, size_t length)
{
    c->options = c->given;
    lw_saved_chat_free(&c->saved);
    LW_TRY(lw_saved_chat_parse(&c->saved, text, length, c->given.state));
    c->state = c->saved.state;
    if (c->saved.reply.text) {
        memcpy(c->reply_text, c->saved.reply.text, c->saved.reply.length);
    }
    return lw_saved_chat_adopt(&c->options, &c->saved, &c->given, NULL);
}

/* An empty file, as mktemp leaves it, is as good as none. */
static bool holds_something(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_size > 0 : errno != ENOENT;
}

lw_status lw_conversation_open_file(lw_conversation *conversation)
{
    lw_conversation *c = conversation;
    const char *path = c->given.state;
    if (lw_is_standard_input(path)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a file, and cannot be a pipe",
                       lw_spell(&c->observer, "state"));
    }
    LW_TRY(c->given.read_only ? LW_OK
                              : lw_state_lock_acquire(&c->lock, path, lw_spell(&c->observer, "read_only")));
    c->is_resumed = c->given.read_only || holds_something(path);
    if (!c->is_resumed) {
        return LW_OK;
    }
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_state_file_read_note(&text, &length, path));
    lw_status status = adopt_note(c, text, length);
    free(text);
    return status;
}

typedef struct loading {
    lw_conversation *conversation;
    lw_status status; /* of the note */
    char failure[LW_ERROR_BYTES];
} loading;

/* A file that is not locked may have been saved again since its note was first read. */
static bool on_note(void *user, const void *note, size_t length)
{
    loading *load = user;
    char *text = lw_alloc(length + 1, 1);
    load->status =
        text ? adopt_note(load->conversation, memcpy(text, note, length), length) : LW_ERROR_MEMORY;
    (void)snprintf(load->failure, sizeof load->failure, "%s", lw_last_error());
    free(text);
    return load->status == LW_OK;
}

static bool on_load(void *user, uint64_t done, uint64_t total)
{
    const loading *load = user;
    return lw_show_progress(&load->conversation->observer, "loading the state", done, total,
                            lw_say_bytes(done).text);
}

lw_status lw_conversation_resume(lw_conversation *conversation, const lw_model *model)
{
    lw_conversation *c = conversation;
    loading load = {.conversation = c};
    lw_stream_load_options options = LW_STREAM_LOAD_OPTIONS_INIT;
    options.tape_folder = c->given.tape_folder;
    options.on_note = on_note;
    options.on_progress = on_load;
    options.user = &load;

    lw_status status = lw_stream_load(&c->undo.player.stream, model, c->given.state, &options);
    lw_end_progress(&c->observer);
    if (load.status != LW_OK) {
        return LW_FAIL(load.status, "%s", load.failure);
    }
    if (status == LW_ERROR_ARGUMENT) {
        return LW_FAIL(status, "%s; it was made with %s %s", lw_last_error(), lw_spell(&c->observer, "model"),
                       c->saved.model);
    }
    LW_TRY(status);
    lw_stream *stream = c->undo.player.stream;
    LW_TRY(stream->passages ? lw_stream_set_slots(stream, c->options.recall_slots) : LW_OK);
    lw_stream_info state = lw_stream_info_of(stream);
    c->reused_tokens = state.tokens;
    return lw_saved_chat_adopt(&c->options, &c->saved, &c->given, &state);
}

static lw_status print_note(char **out, const lw_conversation *c)
{
    const lw_model *model = c->setup.model;
    const lw_chat_template *custom = c->setup.custom;
    lw_reply reply = lw_conversation_last_reply(c);
    lw_saved_chat saved = {model->name, model->revision,   model->asked_weights,
                           c->options,  .state = c->state, .reply = {reply.text, reply.length}};
    if (custom) {
        saved.chat_template = (lw_string){custom->source, custom->length};
    }
    return lw_saved_chat_print(out, &saved);
}

/* A save is not cancelled. */
static bool on_save(void *observer, uint64_t done, uint64_t total)
{
    (void)lw_show_progress(observer, "saving the state", done, total, lw_say_bytes(done).text);
    return true;
}

static lw_status save(lw_conversation *c, lw_state_lock *lock, uint64_t flags)
{
    LW_TRY(lw_conversation_settle(c));
    LW_TRY(lw_state_lock_check(lock));
    LW_TRY(flags & LW_SAVE_WITHOUT_TAPE ? LW_OK : lw_require_tape(c->stream, lock->path, &c->observer));
    if (!c->options.raw) {
        /* Each reply is seeded anew, so the file need not show whether the last was sampled or replayed. */
        lw_stream_seed(c->stream, 0);
    }
    char *note = NULL;
    LW_TRY(print_note(&note, c));
    lw_stream_save_options options = LW_STREAM_SAVE_OPTIONS_INIT;
    options.note = note;
    options.note_length = strlen(note);
    options.on_progress = on_save;
    options.user = &c->observer;
    options.flags = flags;
    lw_status status = lw_stream_save(c->stream, lock->path, &options);
    lw_state_lock_renew(lock); /* even a save that failed may have got as far as replacing the file */
    lw_end_progress(&c->observer);
    free(note);
    return status;
}

lw_status lw_conversation_save(lw_conversation *conversation, const char *path, uint64_t flags)
{
    lw_conversation *c = conversation;
    LW_TRY(lw_conversation_check(c));
    if (c->lock.lock_path && (!path || lw_is_same_path(path, c->lock.path))) {
        LW_TRY(save(c, &c->lock, flags));
        lw_checkpointer_remove(&c->checkpointer);
        return LW_OK;
    }
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the conversation has no file of its own to save to");
    }
    lw_state_lock lock;
    LW_TRY(lw_state_lock_acquire(&lock, path, NULL));
    lw_status status = save(c, &lock, flags);
    lw_state_lock_release(&lock);
    return status;
}

struct lw_conversation_snapshot {
    lw_snapshot *copy;
    lw_chat_state state;
    size_t reply_length;
    char reply[]; /* the last one, if the template is yet to rewrite it */
};

static lw_status refuse_journal(const lw_conversation *c)
{
    LW_TRY(lw_conversation_check(c));
    return c->options.undoes
               ? LW_FAIL(LW_ERROR_ARGUMENT, "a conversation that undoes takes no other snapshots")
               : LW_OK;
}

lw_status lw_conversation_snapshot_take(lw_conversation_snapshot **out, lw_conversation *conversation)
{
    *out = NULL;
    LW_TRY(refuse_journal(conversation));
    LW_TRY(lw_conversation_settle(conversation));
    lw_reply reply = lw_conversation_last_reply(conversation);
    size_t length = reply.text ? reply.length : 0;
    lw_conversation_snapshot *snapshot = lw_alloc(1, sizeof *snapshot + length);
    lw_status status = snapshot ? lw_snapshot_take(&snapshot->copy, conversation->stream) : LW_ERROR_MEMORY;
    if (status != LW_OK) {
        free(snapshot);
        return status;
    }
    snapshot->state = conversation->state;
    snapshot->reply_length = length;
    memcpy(snapshot->reply, conversation->reply_text, length);
    *out = snapshot;
    return LW_OK;
}

lw_status lw_conversation_snapshot_restore(lw_conversation *conversation,
                                           const lw_conversation_snapshot *snapshot)
{
    LW_TRY(refuse_journal(conversation));
    if (!snapshot) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the snapshot is NULL");
    }
    LW_TRY(lw_snapshot_restore(conversation->stream, snapshot->copy));
    lw_generator_close(&conversation->generator);
    conversation->undo.used = 0; /* it was of a later turn */
    conversation->undo.detour.is_open = false;
    conversation->state = snapshot->state;
    memcpy(conversation->reply_text, snapshot->reply, snapshot->reply_length);
    return LW_OK;
}

void lw_conversation_snapshot_free(lw_conversation_snapshot *snapshot)
{
    if (snapshot) {
        lw_snapshot_free(snapshot->copy);
        free(snapshot);
    }
}
