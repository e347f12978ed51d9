/* Saving and loading: the order of a state file's sections. */
#include "stream/state_file.h"

#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "stream/binding.h"
#include "stream/moment.h"
#include "stream/snapshot.h"

enum {
    MOST_NOTE_BYTES = 64 << 20
};

static lw_status check_model(const lw_model *model)
{
    LW_TRY(lw_model_check_runnable(model));
    bool has_all = model->shard.kv_heads == model->config.kv_heads || model->step != lw_model_step;
    return has_all
               ? LW_OK
               : LW_FAIL(LW_ERROR_UNSUPPORTED,
                         "a state file holds all of a model's heads, and a shard on its own has only some");
}

static lw_status save(lw_stream *stream, const char *path, const lw_stream_save_options *options)
{
    LW_TRY(lw_stream_check_unspoiled(stream));
    LW_TRY(check_model(stream->model));
    if (!(options->flags & LW_SAVE_WITHOUT_TAPE)) {
        LW_TRY(lw_recorder_check_savable(&stream->recorder, path));
    }
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_create(&archive, path, options->on_progress, options->user));
    lw_binding_archive(archive, &(lw_binding){stream->budget, stream->seed, stream->recorder.limit},
                       stream->model);

    lw_archive_section(archive, "NOTE");
    lw_archive_count(archive, &(size_t){options->note_length}, MOST_NOTE_BYTES, "note");
    lw_archive_bytes(archive, (void *)options->note, options->note_length);

    lw_moment_save(archive, stream);
    if (stream->passages) {
        lw_recorder_save(archive, &stream->recorder);
    }
    lw_archive_section(archive, "SNAP");
    lw_archive_flag(archive, &(bool){options->snapshot != NULL}, "snapshot");
    if (options->snapshot) {
        lw_moment_save(archive, options->snapshot->copy);
    }
    return lw_archive_close(archive);
}

lw_status lw_stream_save(lw_stream *stream, const char *path, const lw_stream_save_options *options)
{
    lw_stream_save_options chosen = LW_STREAM_SAVE_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_stream_save_options"));
    if (!chosen.note && chosen.note_length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the note is NULL");
    }
    if (chosen.note_length > MOST_NOTE_BYTES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the note has %zu bytes, where the limit is %d", chosen.note_length,
                       MOST_NOTE_BYTES);
    }
    if (chosen.snapshot) {
        LW_TRY(lw_snapshot_check_restorable(chosen.snapshot, stream));
    }
    LW_TRY(lw_stream_complete_logits(stream));
    return save(stream, path, &chosen);
}

lw_status lw_snapshot_save(const lw_snapshot *snapshot, const char *path)
{
    return save(snapshot->copy, path, &(lw_stream_save_options)LW_STREAM_SAVE_OPTIONS_INIT);
}

/* To be freed, even if the archive has failed. */
static char *read_note(size_t *length, lw_archive *archive)
{
    lw_archive_section(archive, "NOTE");
    if (!lw_archive_count(archive, length, MOST_NOTE_BYTES, "note")) {
        return NULL;
    }
    char *note = lw_alloc(*length + 1, 1);
    lw_archive_check(archive, note ? LW_OK : LW_ERROR_MEMORY);
    lw_archive_bytes(archive, note, *length);
    return note;
}

static void load_note(lw_archive *archive, const lw_stream_load_options *options)
{
    size_t length = 0;
    char *note = read_note(&length, archive);
    if (lw_archive_ok(archive) && options->on_note && !options->on_note(options->user, note, length)) {
        lw_archive_check(archive, LW_FAIL(LW_CANCELLED, "loading was cancelled"));
    }
    free(note);
}

lw_status lw_state_file_read_note(char **out, size_t *length, const char *path)
{
    *out = NULL;
    *length = 0;
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_open(&archive, path, NULL, NULL));
    lw_binding_skip(archive);
    char *note = read_note(length, archive);
    lw_status status = lw_archive_close(archive);
    if (status != LW_OK) {
        free(note);
        return status;
    }
    *out = note;
    return LW_OK;
}

/* The file up to its tape. NULL if the archive has failed. */
static lw_stream *load_start(lw_archive *archive, lw_binding *binding, const lw_model *model,
                             const lw_stream_load_options *options)
{
    lw_binding_archive(archive, binding, model);
    load_note(archive, options);
    lw_stream *stream = lw_moment_load(archive, model, &binding->budget);
    if (stream) {
        stream->seed = binding->seed;
    }
    return stream;
}

static void load_tape(lw_archive *archive, lw_stream *stream, uint64_t limit, const char *folder)
{
    lw_mark mark = stream->recorder.mark;
    lw_recall_options recall = {sizeof recall, .tape_limit = limit, .tape_folder = folder};
    if (lw_archive_check(archive, lw_stream_equip(stream, &recall)) && stream->passages) {
        stream->recorder.mark = mark;
        lw_recorder_load(archive, &stream->recorder, stream->tokens, stream->model->config.vocab);
    }
}

static void load_snapshot(lw_snapshot **out, lw_archive *archive, lw_stream *stream, const lw_budget *budget)
{
    bool present = false;
    lw_archive_section(archive, "SNAP");
    lw_archive_flag(archive, &present, "snapshot");
    lw_stream *copy = present ? lw_moment_load(archive, stream->model, budget) : NULL;
    if (copy && lw_archive_check(archive, lw_snapshot_wrap(out, copy)) &&
        lw_archive_require(archive, copy->tokens <= stream->tokens, "snapshot")) {
        copy->seed = stream->seed;
        lw_bookmarks_add(&stream->bookmarks, &(*out)->bookmark, copy->tokens);
    }
}

lw_status lw_stream_load(lw_stream **out, const lw_model *model, const char *path,
                         const lw_stream_load_options *options)
{
    *out = NULL;
    lw_stream_load_options chosen = LW_STREAM_LOAD_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_stream_load_options"));
    if (chosen.snapshot) {
        *chosen.snapshot = NULL;
    }
    LW_TRY(check_model(model));
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_open(&archive, path, chosen.on_progress, chosen.user));

    lw_binding binding = {0};
    lw_snapshot *snapshot = NULL;
    lw_stream *stream = load_start(archive, &binding, model, &chosen);
    if (stream) {
        load_tape(archive, stream, binding.tape_limit, chosen.tape_folder);
    }
    if (stream && chosen.snapshot) {
        load_snapshot(&snapshot, archive, stream, &binding.budget);
    }
    lw_status status = lw_archive_close(archive);
    if (status != LW_OK) {
        lw_snapshot_free(snapshot);
        lw_stream_free(stream);
        return status;
    }
    *out = stream;
    if (chosen.snapshot) {
        *chosen.snapshot = snapshot;
    }
    return LW_OK;
}

lw_status lw_snapshot_load(lw_snapshot **out, const lw_model *model, const char *path)
{
    *out = NULL;
    LW_TRY(check_model(model));
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_open(&archive, path, NULL, NULL));
    lw_stream *copy =
        load_start(archive, &(lw_binding){0}, model, &(lw_stream_load_options)LW_STREAM_LOAD_OPTIONS_INIT);
    lw_status status = lw_archive_close(archive);
    if (status != LW_OK) {
        lw_stream_free(copy);
        return status;
    }
    return lw_snapshot_wrap(out, copy);
}
