#include "partial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "console.h"
#include "stream/snapshot.h"
#include "stream/state_file.h"
#include "stream/stream.h"
#include "wording.h"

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
    return digest_file(lw_mix_bytes(digest, path, strlen(path) + 1), &file);
}

static uint64_t digest_call(const cli_settings *settings, const struct stat *base, const cli_inputs *files)
{
    uint64_t digest = digest_file(settings->raw, base);
    digest = settings->system ? lw_mix_bytes(digest, settings->system, strlen(settings->system) + 1) : digest;
    digest = settings->chat_template ? digest_path(digest, settings->chat_template) : digest;
    for (size_t i = 0; i < files->count; i++) {
        digest = digest_path(digest, files->items[i].path);
    }
    return settings->encoding ? lw_mix_bytes(digest, settings->encoding, strlen(settings->encoding) + 1)
                              : digest;
}

/* Fails for a file that is not ours to replace. */
static lw_status read_note(uint64_t *call, bool *chose_size, cli_partial *partial)
{
    char *note = NULL;
    size_t length = 0;
    lw_status status = lw_state_file_read_note(&note, &length, partial->path);
    if (status == LW_OK && strncmp(note, KIND, strlen(KIND)) != 0) {
        status = LW_FAIL(LW_ERROR_FORMAT, "%s: it is a state, but no checkpoint", partial->path);
    }
    char *rest = NULL;
    if (status == LW_OK && strtoull(note + strlen(KIND), &rest, 10) > VERSION) {
        status = LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the checkpoint needs a newer Longwave", partial->path);
    }
    if (status == LW_OK) {
        *call = strtoull(rest, &rest, 16);
        partial->ahead_tokens = strtoull(rest, &rest, 16);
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

static void take_up(cli_partial *partial, lw_stream *stream)
{
    uint64_t call = 0;
    bool chose_size = false;
    if (read_note(&call, &chose_size, partial) != LW_OK) {
        cli_warn("this read has no checkpoints, since a file is in their way: %s", lw_last_error());
        cli_partial_close(partial);
        return;
    }
    partial->is_there = true;
    if (call == partial->call && lw_snapshot_load(&partial->ahead, stream->model, partial->path) == LW_OK &&
        partial->ahead->copy->tokens > stream->tokens &&
        fit_stream(stream, &partial->ahead->copy->budget, !chose_size && !partial->chose_size)) {
        partial->ahead_position = partial->ahead->copy->tokens;
        cli_remark("going on from the checkpoint at %s", cli_tokens(partial->ahead_position).text);
        return;
    }
    lw_snapshot_free(partial->ahead);
    partial->ahead = NULL;
    cli_note("%s was made with other files or options, so reading starts afresh", partial->path);
}

lw_status cli_partial_open(cli_partial *out, const cli_settings *settings, const struct stat *base,
                           const cli_inputs *files, lw_stream *stream)
{
    *out = (cli_partial){.interval = settings->checkpoint,
                         .due = lw_seconds() + settings->checkpoint,
                         .position = stream->tokens,
                         .chose_size =
                             settings->window || settings->cells || settings->memory || settings->horizon};
    bool can_repeat = files->count > 0 && settings->checkpoint > 0;
    for (size_t i = 0; i < files->count; i++) {
        can_repeat = can_repeat && files->items[i].rereadable;
    }
    if (!can_repeat) {
        return LW_OK;
    }
    out->call = digest_call(settings, base, files);
    out->path = lw_format("%s.partial", settings->state);
    if (out->path && access(out->path, F_OK) == 0) {
        take_up(out, stream);
        return LW_OK;
    }
    return out->path ? LW_OK : LW_ERROR_MEMORY;
}

void cli_partial_close(cli_partial *partial)
{
    lw_snapshot_free(partial->ahead);
    free(partial->path);
    *partial = (cli_partial){0};
}

static lw_status refuse(cli_partial *partial)
{
    cli_partial_remove(partial);
    return LW_FAIL(
        LW_ERROR_FORMAT,
        "%s: the text is not what this checkpoint was made from, so it is removed; call again to read afresh",
        partial->path);
}

lw_status cli_partial_pass(size_t *skipped, cli_partial *partial, lw_stream *stream, const lw_token *tokens,
                           size_t count)
{
    *skipped = partial->ahead ? lw_min(count, partial->ahead_position - partial->position) : 0;
    partial->tokens = lw_mix_bytes(partial->tokens, tokens, *skipped * sizeof *tokens);
    partial->position += *skipped;
    partial->skipped += *skipped;
    lw_stream_record(stream, tokens, *skipped);
    if (partial->ahead && partial->position == partial->ahead_position) {
        uint64_t random = stream->sampler.random;
        LW_TRY(partial->tokens == partial->ahead_tokens ? lw_snapshot_adopt(stream, partial->ahead)
                                                        : refuse(partial));
        stream->sampler.random = random;
        lw_snapshot_free(partial->ahead);
        partial->ahead = NULL;
        partial->due = lw_seconds() + partial->interval;
    }
    partial->tokens = lw_mix_bytes(partial->tokens, tokens + *skipped, (count - *skipped) * sizeof *tokens);
    return LW_OK;
}

void cli_partial_tend(cli_partial *partial, lw_stream *stream)
{
    double start = lw_seconds();
    if (!partial->path || partial->ahead || start < partial->due) {
        return;
    }
    cli_phrase note = cli_format(KIND "%d %" PRIx64 " %" PRIx64 " %d", VERSION, partial->call,
                                 partial->tokens, partial->chose_size);
    lw_stream_save_options options = LW_STREAM_SAVE_OPTIONS_INIT;
    options.note = note.text;
    options.note_length = strlen(note.text);
    if (lw_stream_save(stream, partial->path, &options) == LW_OK) {
        partial->is_there = true;
    } else {
        cli_warn("no checkpoint was saved: %s", lw_last_error());
    }
    partial->due = lw_seconds() + fmax(partial->interval, (lw_seconds() - start) / SAVING_SHARE);
}

lw_status cli_partial_check_passed(cli_partial *partial)
{
    return partial->ahead ? refuse(partial) : LW_OK;
}

void cli_partial_remove(cli_partial *partial)
{
    if (partial->is_there) {
        (void)unlink(partial->path);
        partial->is_there = false;
    }
}
