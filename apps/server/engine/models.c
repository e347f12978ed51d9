#include "server/engine/models.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "model/model.h"

static size_t count_of(const server_models *models)
{
    return models->places ? models->service->settings.model_count : 0;
}

static void free_engine(server_models *models, server_engine *engine)
{
    if (engine) {
        models->counts[SERVER_STEPS] += engine->batcher.steps;
        server_engine_close(engine);
        free(engine);
    }
}

/* Takes over the model. */
static lw_status make_engine(server_engine **out, server_models *models, lw_model *model, size_t index)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        lw_model_free(model);
        return LW_ERROR_MEMORY;
    }
    **out = (server_engine){model, models->service, index, .counts = models->counts};
    lw_status status = server_engine_open(*out);
    if (status != LW_OK) {
        free_engine(models, *out);
        *out = NULL;
    }
    return status;
}

lw_status server_models_open(server_models *out, lw_model *first, server_service *service)
{
    *out = (server_models){SERVER_MONITOR_INIT, service,
                           .places = lw_alloc(service->settings.model_count, sizeof(server_model_place))};
    if (!out->places) {
        lw_model_free(first);
        return LW_ERROR_MEMORY;
    }
    return make_engine(&out->places->engine, out, first, 0);
}

void server_models_close(server_models *models)
{
    for (size_t i = 0; i < count_of(models); i++) {
        free_engine(models, models->places[i].engine);
    }
    free(models->places);
}

/* The next three need the lock, and the last two give it up meanwhile. */

/* NULL if there is room for the model. */
static server_model_place *choose_victim(server_models *models, size_t index)
{
    const server_settings *settings = &models->service->settings;
    uint64_t bytes = settings->models[index].bytes;
    server_model_place *victim = NULL;
    for (size_t i = 0; i < settings->model_count; i++) {
        server_model_place *place = &models->places[i];
        bytes += place->engine ? settings->models[i].bytes : 0;
        bool is_idler = victim && place->users == 0 && victim->users > 0;
        bool is_older =
            victim && (place->users == 0) == (victim->users == 0) && place->last_use < victim->last_use;
        victim = place->engine && (!victim || is_idler || is_older) ? place : victim;
    }
    return bytes > settings->model_memory ? victim : NULL;
}

static lw_status unload(server_models *models, server_model_place *place, server_interest interest)
{
    place->is_leaving = true;
    while (place->users > 0 && interest.lasts(interest.user)) {
        server_wait(&models->monitor, SERVER_GLANCE_SECONDS);
    }
    place->is_leaving = false;
    if (place->users > 0) {
        return LW_FAIL(LW_CANCELLED, "the wait for a model was cancelled");
    }
    server_engine *engine = place->engine;
    place->engine = NULL;
    server_unlock(&models->monitor);
    models->service->settings.log("unloading %s", models->service->settings.models[engine->index].name);
    server_engine_save(engine, true);
    free_engine(models, engine);
    server_lock(&models->monitor);
    return LW_OK;
}

static lw_status load(server_models *models, size_t index, server_interest interest)
{
    for (server_model_place *victim = NULL; (victim = choose_victim(models, index));) {
        LW_TRY(unload(models, victim, interest));
    }
    const server_settings *settings = &models->service->settings;
    server_unlock(&models->monitor);
    settings->log("loading %s", settings->models[index].name);
    lw_model *model = NULL;
    server_engine *engine = NULL;
    lw_status status = settings->load_model(&model, index, settings->user);
    status = status == LW_OK ? make_engine(&engine, models, model, index) : status;
    server_lock(&models->monitor);
    models->places[index].engine = engine;
    return status;
}

lw_status server_models_take(server_engine **out, server_models *models, size_t index,
                             server_interest interest)
{
    server_model_place *place = &models->places[index];
    lw_status status = LW_OK;
    server_lock(&models->monitor);
    while (status == LW_OK && (!place->engine || place->is_leaving)) {
        if (!interest.lasts(interest.user)) {
            status = LW_FAIL(LW_CANCELLED, "the wait for a model was cancelled");
        } else if (models->is_loading) {
            server_wait(&models->monitor, SERVER_GLANCE_SECONDS);
        } else {
            models->is_loading = true;
            status = load(models, index, interest);
            models->is_loading = false;
            server_notify(&models->monitor);
        }
    }
    *out = status == LW_OK ? place->engine : NULL;
    place->users += status == LW_OK;
    place->last_use = ++models->uses;
    server_unlock(&models->monitor);
    return status;
}

void server_models_give_back(server_models *models, const server_engine *engine)
{
    server_lock(&models->monitor);
    models->places[engine->index].users--;
    server_notify(&models->monitor);
    server_unlock(&models->monitor);
}

/* The next engine from `*index` on, which is then in use, or NULL. `last` is given back. */
static server_engine *visit(server_models *models, size_t *index, const server_engine *last)
{
    if (last) {
        server_models_give_back(models, last);
    }
    server_engine *engine = NULL;
    while (!engine && *index < count_of(models)) {
        server_model_place *place = &models->places[(*index)++];
        server_lock(&models->monitor);
        engine = place->engine;
        place->users += engine != NULL;
        server_unlock(&models->monitor);
    }
    return engine;
}

void server_models_save(server_models *models, bool ending)
{
    size_t index = 0;
    for (server_engine *engine = NULL; (engine = visit(models, &index, engine));) {
        server_engine_save(engine, ending);
    }
}

bool server_models_have_stalled(server_models *models)
{
    bool have = false;
    size_t index = 0;
    for (server_engine *engine = NULL; (engine = visit(models, &index, engine));) {
        have = have || engine->watchdog.is_stalled;
    }
    return have;
}

bool server_models_have_devices(server_models *models)
{
    bool have = true;
    size_t index = 0;
    for (server_engine *engine = NULL; (engine = visit(models, &index, engine));) {
        have = have && lw_model_check_device(engine->model) == LW_OK;
    }
    return have;
}

lw_worker_figures server_models_figures(server_models *models)
{
    static_assert(SERVER_COUNTS <= LW_WORKER_FIGURES / 2, "a beat must have room for the counts");
    lw_worker_figures figures = {0};
    for (size_t i = 0; i < SERVER_COUNTS; i++) {
        figures.counts[i] = models->counts[i];
    }
    size_t index = 0;
    for (server_engine *engine = NULL; (engine = visit(models, &index, engine));) {
        uint64_t levels[SERVER_LEVELS];
        server_cache_count(levels, engine->cache);
        for (size_t i = 0; i < SERVER_LEVELS; i++) {
            figures.levels[i] += levels[i];
        }
        figures.counts[SERVER_STEPS] += engine->batcher.steps;
    }
    return figures;
}
