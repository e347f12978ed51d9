/* Saving and loading: the order of a state file's sections, and the header that binds it to a model and
 * settings. */
#include "stream/state_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "base/utf8.h"
#include "stream/snapshot.h"
#include "stream/stream.h"

/* What binds a file to its settings. The same sections bind it to its model. */
typedef struct file_header {
    lw_budget budget;
    uint64_t seed;
    uint64_t tape_limit; /* 0 for none */
} file_header;

enum {
    MOST_NOTE_BYTES = 64 << 20,
    FIRST_VERSION_WITH_ALL_WEIGHTS = 2
};

typedef struct identity {
    uint64_t config;
    uint64_t vocabulary;
    uint64_t samples;
    char conversion[LW_STATE_NAME_BYTES];
    char description[LW_STATE_NAME_BYTES]; /* only for messages */
    uint64_t weights;
} identity;

static identity identity_of(const lw_model *model)
{
    const lw_config *config = &model->config;
    const lw_fingerprint *print = &model->fingerprint;
    identity own = {print->config, print->vocabulary, print->samples, .weights = print->weights};
    (void)snprintf(own.conversion, sizeof own.conversion, "%s", print->conversion);
    (void)snprintf(own.description, sizeof own.description, "%s, %zu layers of width %zu", config->family,
                   config->layers, config->hidden);
    return own;
}

static lw_status compare(const identity *saved, const identity *own, const char *path)
{
    if (strcmp(saved->description, own->description) != 0 && saved->config != own->config) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s: the state was saved with another model (%s), not this one (%s)", path,
                       saved->description, own->description);
    }
    const char *difference = NULL;
    if (saved->samples != own->samples || saved->weights != own->weights) {
        difference = "other weights, such as another fine-tune or quantisation, or a damaged copy";
    } else if (saved->vocabulary != own->vocabulary) {
        difference = "another vocabulary";
    } else if (saved->config != own->config) {
        difference = "another config, such as another trained length or RoPE";
    }
    if (difference) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s: the state was saved with another model, which has %s", path,
                       difference);
    }
    if (strcmp(saved->conversion, own->conversion) != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s: the state was saved with this model's weights as %s, but they are loaded as %s",
                       path, saved->conversion, own->conversion);
    }
    return LW_OK;
}

static void pass_name(lw_archive *archive, char name[LW_STATE_NAME_BYTES])
{
    lw_archive_string(archive, name, LW_STATE_NAME_BYTES, "model");
    lw_archive_require(archive, lw_utf8_is_valid(name, strlen(name)), "model");
}

static void pass_identity(lw_archive *archive, identity *saved)
{
    lw_archive_section(archive, "MODL");
    LW_ARCHIVE_FIELD(archive, saved->config);
    LW_ARCHIVE_FIELD(archive, saved->vocabulary);
    LW_ARCHIVE_FIELD(archive, saved->samples);
    pass_name(archive, saved->conversion);
    pass_name(archive, saved->description);
    if (lw_archive_version(archive) >= FIRST_VERSION_WITH_ALL_WEIGHTS) {
        LW_ARCHIVE_FIELD(archive, saved->weights);
    }
}

static void pass_model(lw_archive *archive, const lw_model *model)
{
    const identity own = identity_of(model);
    identity saved = own;
    pass_identity(archive, &saved);
    if (lw_archive_ok(archive)) {
        lw_archive_check(archive, compare(&saved, &own, lw_archive_path(archive)));
    }
}

/* As resolved, so that they do not depend on any default. */
typedef struct sizes {
    uint16_t attention;
    uint16_t guide;
    uint32_t pinned;
    uint32_t window;
    uint32_t cells;
    uint32_t slots;
    uint32_t horizon;
} sizes;

static sizes sizes_of(const lw_budget *budget)
{
    const lw_wave_shape *shape = &budget->shape;
    bool windowed = budget->attention != LW_ATTENTION_EXACT && !shape->slides;
    return (sizes){(uint16_t)budget->attention, budget->guided,
                   (uint32_t)shape->sinks,      windowed ? (uint32_t)shape->window : 0,
                   (uint32_t)shape->cells,      (uint32_t)budget->recall_slots,
                   (uint32_t)shape->horizon};
}

/* Whether a caller could have asked for just these. */
static bool resolve(lw_budget *out, const lw_model *model, const sizes *saved)
{
    lw_recall_options recall = {sizeof recall, .slots = saved->slots};
    lw_stream_options options = {.size = sizeof options,
                                 .attention = (lw_attention)saved->attention,
                                 .window = saved->window,
                                 .cells = saved->cells,
                                 .horizon = saved->horizon,
                                 .pinned = saved->pinned,
                                 .guide = saved->guide != 0,
                                 .recall = saved->slots > 0 ? &recall : NULL};
    if (lw_budget_resolve(out, model, &options) != LW_OK) {
        return false;
    }
    sizes resolved = sizes_of(out);
    return memcmp(&resolved, saved, sizeof resolved) == 0;
}

/* Loading fills the header in, which must start as zeros, and refuses another model's file. */
static void pass_header(lw_archive *archive, file_header *header, const lw_model *model)
{
    pass_model(archive, model);
    sizes saved = sizes_of(&header->budget);
    lw_archive_section(archive, "SIZE");
    LW_ARCHIVE_FIELD(archive, saved);
    LW_ARCHIVE_FIELD(archive, header->seed);
    LW_ARCHIVE_FIELD(archive, header->tape_limit);
    if (lw_archive_ok(archive)) {
        bool limit_is_valid = header->tape_limit == 0 || header->tape_limit >= LW_TAPE_LEAST_LIMIT;
        lw_archive_require(archive, limit_is_valid && resolve(&header->budget, model, &saved), "settings");
    }
}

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
    LW_TRY(lw_stream_check_unpoisoned(stream));
    LW_TRY(check_model(stream->model));
    if (!(options->flags & LW_SAVE_WITHOUT_TAPE)) {
        LW_TRY(lw_recorder_check_savable(&stream->recorder, path));
    }
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_create(&archive, path, options->on_progress, options->user));
    pass_header(archive, &(file_header){stream->budget, stream->seed, stream->recorder.limit}, stream->model);

    lw_archive_section(archive, "NOTE");
    lw_archive_count(archive, &(size_t){options->note_length}, MOST_NOTE_BYTES, "note");
    lw_archive_bytes(archive, (void *)options->note, options->note_length);

    lw_snapshot_write(archive, stream);
    if (stream->passages) {
        lw_recorder_save(archive, &stream->recorder);
    }
    lw_archive_section(archive, "SNAP");
    lw_archive_flag(archive, &(bool){options->snapshot != NULL}, "snapshot");
    if (options->snapshot) {
        lw_snapshot_write(archive, options->snapshot->copy);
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
    LW_TRY(lw_stream_settle(stream));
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

static void summarize(lw_state_summary *out, lw_archive *archive)
{
    out->version = lw_archive_version(archive);
    identity model = {0};
    pass_identity(archive, &model);
    memcpy(out->description, model.description, sizeof out->description);
    memcpy(out->weights, model.conversion, sizeof out->weights);

    sizes saved = {0};
    lw_archive_section(archive, "SIZE");
    LW_ARCHIVE_FIELD(archive, saved);
    lw_archive_require(archive, saved.attention <= LW_ATTENTION_WINDOW, "settings");
    out->note = read_note(&out->note_length, archive);

    lw_stream counts = {.budget.recall_slots = saved.slots};
    lw_snapshot_pass_position(archive, &counts);
    out->has_guide = saved.guide != 0;
    out->state = (lw_stream_info){.size = sizeof out->state,
                                  .attention = (lw_attention)saved.attention,
                                  .window = saved.window,
                                  .cells = saved.cells,
                                  .horizon = saved.horizon,
                                  .pinned = saved.pinned,
                                  .recall_slots = saved.slots,
                                  .tokens = counts.tokens,
                                  .skimmed_tokens = counts.skimmed};
}

static bool note_size(void *bytes, uint64_t done, uint64_t total)
{
    (void)done;
    *(uint64_t *)bytes = total;
    return true;
}

lw_status lw_state_file_summarize(lw_state_summary *out, const char *path)
{
    *out = (lw_state_summary){0};
    lw_archive *archive = NULL;
    LW_TRY(lw_archive_open(&archive, path, note_size, &out->bytes));
    summarize(out, archive);
    lw_status status = lw_archive_close(archive);
    if (status != LW_OK) {
        free(out->note);
        *out = (lw_state_summary){0};
    }
    return status;
}

lw_status lw_state_file_read_note(char **out, size_t *length, const char *path)
{
    lw_state_summary summary;
    lw_status status = lw_state_file_summarize(&summary, path);
    *out = summary.note;
    *length = summary.note_length;
    return status;
}

/* The file up to its tape. NULL if the archive has failed. */
static lw_stream *load_start(lw_archive *archive, file_header *header, const lw_model *model,
                             const lw_stream_load_options *options)
{
    pass_header(archive, header, model);
    load_note(archive, options);
    lw_stream *stream = lw_snapshot_read(archive, model, &header->budget);
    if (stream) {
        stream->seed = header->seed;
    }
    return stream;
}

static void load_tape(lw_archive *archive, lw_stream *stream, uint64_t limit, const char *folder)
{
    lw_pending_mark mark = stream->recorder.mark;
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
    lw_stream *copy = present ? lw_snapshot_read(archive, stream->model, budget) : NULL;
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

    file_header header = {0};
    lw_snapshot *snapshot = NULL;
    lw_stream *stream = load_start(archive, &header, model, &chosen);
    if (stream) {
        load_tape(archive, stream, header.tape_limit, chosen.tape_folder);
    }
    if (stream && chosen.snapshot) {
        load_snapshot(&snapshot, archive, stream, &header.budget);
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
        load_start(archive, &(file_header){0}, model, &(lw_stream_load_options)LW_STREAM_LOAD_OPTIONS_INIT);
    lw_status status = lw_archive_close(archive);
    if (status != LW_OK) {
        lw_stream_free(copy);
        return status;
    }
    return lw_snapshot_wrap(out, copy);
}
