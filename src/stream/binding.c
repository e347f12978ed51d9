#include "stream/binding.h"

#include <stdio.h>

#include <longwave/recall.h>

#include "base/error.h"
#include "tape/tape.h"
#include "text/utf8.h"

enum {
    NAME_BYTES = 256,
    FIRST_VERSION_WITH_ALL_WEIGHTS = 2
};

typedef struct identity {
    uint64_t config;
    uint64_t vocabulary;
    uint64_t samples;
    char conversion[NAME_BYTES];
    char description[NAME_BYTES]; /* only for messages */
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

static void pass_name(lw_archive *archive, char name[NAME_BYTES])
{
    lw_archive_string(archive, name, NAME_BYTES, "model");
    lw_archive_require(archive, lw_utf8_is_valid(name, strlen(name)), "model");
}

static void pass_model(lw_archive *archive, const lw_model *model)
{
    const identity own = identity_of(model);
    identity saved = own;
    lw_archive_section(archive, "MODL");
    LW_ARCHIVE_FIELD(archive, saved.config);
    LW_ARCHIVE_FIELD(archive, saved.vocabulary);
    LW_ARCHIVE_FIELD(archive, saved.samples);
    pass_name(archive, saved.conversion);
    pass_name(archive, saved.description);
    if (lw_archive_version(archive) >= FIRST_VERSION_WITH_ALL_WEIGHTS) {
        LW_ARCHIVE_FIELD(archive, saved.weights);
    }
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
                   (uint32_t)shape->cells,      (uint32_t)shape->recall_slots,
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

void lw_binding_archive(lw_archive *archive, lw_binding *binding, const lw_model *model)
{
    pass_model(archive, model);
    sizes saved = sizes_of(&binding->budget);
    lw_archive_section(archive, "SIZE");
    LW_ARCHIVE_FIELD(archive, saved);
    LW_ARCHIVE_FIELD(archive, binding->seed);
    LW_ARCHIVE_FIELD(archive, binding->tape_limit);
    if (lw_archive_ok(archive)) {
        bool limit_is_valid = binding->tape_limit == 0 || binding->tape_limit >= LW_TAPE_LEAST_LIMIT;
        lw_archive_require(archive, limit_is_valid && resolve(&binding->budget, model, &saved), "settings");
    }
}

void lw_binding_skip(lw_archive *archive)
{
    lw_archive_section(archive, "MODL");
    lw_archive_section(archive, "SIZE");
}
