#include "chat/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/wording.h"
#include "stream/snapshot.h"
#include "stream/state_file.h"
#include "stream/stream.h"
#include "textfile/text_file.h"

/* Its note is these, the two digests, and 1 if the call chose the size of its state. */
#define KIND "longwave checkpoint "
#define VERSION 1

/* Checkpoints take at most this share of the time, whatever the interval. */
#define SAVING_SHARE 0.05

static uint64_t digest_file(uint64_t digest, const struct stat *file)
{
    const int64_t facts[] = {file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec};
    return lw_mix_bytes(digest, facts, sizeof facts);
}

static uint64_t digest_path(uint64_t digest, const char *path)
{
    struct stat file = {0};
    (void)stat(path, &file);
    return digest_file(lw_mix_text(digest, path), &file);
}

/* False unless there are files, which can all be read again. */
static bool digest_call(uint64_t *out, const lw_conversation_options *options, const struct stat *base,
                        const lw_chat_part *parts, size_t count)
{
    uint64_t digest = lw_mix_text(digest_file(options->raw, base), options->system);
    digest = options->tools || options->think ? lw_mix_text(digest + options->think, options->tools) : digest;
    digest = options->chat_template ? digest_path(digest, options->chat_template) : digest;
    const lw_text_file *last = NULL;
    for (const lw_chat_part *part = parts; part < parts + count; part++) {
        if (part->kind == LW_PART_FILE && !part->file->rereadable) {
            return false;
        }
        if (part->kind == LW_PART_FILE) {
            last = part->file;
            /* A folder's time changes with a checkpoint that is saved in it. */
            digest = last->is_folder ? lw_mix_text(digest + last->size, last->path)
                                     : digest_path(digest, last->path);
        }
    }
    *out = last ? lw_mix_text(digest, last->decoding.encoding) : 0;
    return last != NULL;
}

bool lw_is_checkpoint_note(const char *note)
{
    return strncmp(note, KIND, strlen(KIND)) == 0;
}

/* Fails for a file that is not ours to replace. */
static lw_status read_note(uint64_t *call, bool *chose_size, lw_checkpointer *c)
{
    char *note = NULL;
    size_t length = 0;
    lw_status status = lw_state_file_read_note(&note, &length, c->path);
    if (status == LW_OK && !lw_is_checkpoint_note(note)) {
        status = LW_FAIL(LW_ERROR_FORMAT, "%s: it is a state, but no checkpoint", c->path);
    }
    char *rest = NULL;
    if (status == LW_OK && strtoull(note + strlen(KIND), &rest, 10) > VERSION) {
        status = LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the checkpoint needs a newer Longwave", c->path);
    }
    if (status == LW_OK) {
        *call = strtoull(rest, &rest, 16);
        c->ahead_tokens = strtoull(rest, &rest, 16);
        *chose_size = strtoull(rest, NULL, 10) != 0;
    }
    free(note);
    return status;
}

/* The default size may have changed since the checkpoint was made, which must not cost it. */
static bool fit_stream(lw_stream *stream, const lw_budget *saved, bool may_resize)
{
    lw_budget resized = stream->budget;
    if (may_resize && stream->tokens == 0 && !lw_budget_equal(&resized, saved)) {
        resized.shape.window = saved->shape.window;
        resized.shape.cells = saved->shape.cells;
        resized.shape.horizon = saved->shape.horizon;
        return lw_budget_equal(&resized, saved) && lw_stream_resize(stream, saved) == LW_OK;
    }
    return lw_budget_equal(&resized, saved);
}

static bool has_chosen_size(const lw_conversation_options *options)
{
    return options->window || options->cells || options->memory || options->horizon;
}

static void take_up(lw_checkpointer *c)
{
    lw_stream *stream = c->player->stream;
    uint64_t call = 0;
    bool chose_size = false;
    if (read_note(&call, &chose_size, c) != LW_OK) {
        lw_notify(c->options->observer, LW_NOTICE_WARNING,
                  "this read has no checkpoints, since a file is in their way: %s", lw_last_error());
        lw_checkpointer_close(c);
        return;
    }
    c->is_there = true;
    if (call == c->call && lw_snapshot_load(&c->ahead, stream->model, c->path) == LW_OK &&
        c->ahead->copy->tokens > stream->tokens &&
        fit_stream(stream, &c->ahead->copy->budget, !chose_size && !has_chosen_size(c->options))) {
        c->player->ahead = c->ahead;
        c->skipped = c->ahead->copy->tokens - stream->tokens;
        lw_notify(c->options->observer, LW_NOTICE_REMARK, "going on from the checkpoint at %s",
                  lw_say_tokens(c->ahead->copy->tokens).text);
        return;
    }
    lw_snapshot_free(c->ahead);
    c->ahead = NULL;
    lw_notify(c->options->observer, LW_NOTICE_NOTE,
              "%s was made with other files or options, so reading starts afresh", c->path);
}

lw_status lw_checkpointer_open(lw_checkpointer *out, lw_player *player,
                               const lw_conversation_options *options, const struct stat *base,
                               const lw_chat_part *parts, size_t count)
{
    *out = (lw_checkpointer){player, options, .due = lw_seconds() + options->checkpoint_seconds};
    if (options->checkpoint_seconds <= 0 || !digest_call(&out->call, options, base, parts, count)) {
        return LW_OK;
    }
    out->path = lw_format("%s" LW_CHECKPOINT_SUFFIX, options->state);
    if (out->path && access(out->path, F_OK) == 0) {
        take_up(out);
        return LW_OK;
    }
    return out->path ? LW_OK : LW_ERROR_MEMORY;
}

void lw_checkpointer_close(lw_checkpointer *checkpointer)
{
    lw_snapshot_free(checkpointer->ahead);
    free(checkpointer->path);
    *checkpointer = (lw_checkpointer){0};
}

static lw_status refuse(lw_checkpointer *c)
{
    lw_checkpointer_remove(c);
    return LW_FAIL(
        LW_ERROR_FORMAT,
        "%s: the text is not what this checkpoint was made from, so it is removed; call again to read afresh",
        c->path);
}

lw_status lw_checkpointer_pass(lw_checkpointer *checkpointer, const lw_token *tokens, size_t count)
{
    lw_checkpointer *c = checkpointer;
    uint64_t left = c->ahead && c->player->ahead ? c->ahead->copy->tokens - lw_player_position(c->player) : 0;
    size_t before = lw_min(count, left);
    c->tokens = lw_mix_bytes(c->tokens, tokens, before * sizeof *tokens);
    LW_TRY(left > 0 && before == left && c->tokens != c->ahead_tokens ? refuse(c) : LW_OK);
    c->tokens = lw_mix_bytes(c->tokens, tokens + before, (count - before) * sizeof *tokens);
    return LW_OK;
}

void lw_checkpointer_tend(lw_checkpointer *checkpointer, bool may_save)
{
    lw_checkpointer *c = checkpointer;
    double start = lw_seconds();
    if (c->ahead && !c->player->ahead) {
        lw_snapshot_free(c->ahead);
        c->ahead = NULL;
        c->due = start + c->options->checkpoint_seconds;
    }
    if (!may_save || !c->path || c->ahead || start < c->due) {
        return;
    }
    lw_phrase note = lw_phrase_of(KIND "%d %" PRIx64 " %" PRIx64 " %d", VERSION, c->call, c->tokens,
                                  has_chosen_size(c->options));
    lw_stream_save_options options = LW_STREAM_SAVE_OPTIONS_INIT;
    options.note = note.text;
    options.note_length = strlen(note.text);
    if (lw_stream_save(c->player->stream, c->path, &options) == LW_OK) {
        c->is_there = true;
    } else {
        lw_notify(c->options->observer, LW_NOTICE_WARNING, "no checkpoint was saved: %s", lw_last_error());
    }
    c->due = lw_seconds() + fmax(c->options->checkpoint_seconds, (lw_seconds() - start) / SAVING_SHARE);
}

lw_status lw_checkpointer_check_passed(lw_checkpointer *checkpointer)
{
    return checkpointer->ahead ? refuse(checkpointer) : LW_OK;
}

void lw_checkpointer_remove(lw_checkpointer *checkpointer)
{
    if (checkpointer->is_there) {
        (void)unlink(checkpointer->path);
        checkpointer->is_there = false;
    }
}
