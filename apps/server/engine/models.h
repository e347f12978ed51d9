/* The models of a server. Each is loaded when a request names it, in place of those that were used longest
 * ago if the limit of memory needs that. */
#ifndef LW_SERVER_MODELS_H
#define LW_SERVER_MODELS_H

#include "server/engine/engine.h"

typedef struct server_model_place {
    server_engine *engine; /* NULL unless it is loaded */
    size_t users;
    uint64_t last_use;
    bool is_leaving; /* it takes no new request, so that it comes free however busy it is */
} server_model_place;

typedef struct server_models {
    server_monitor monitor;
    server_service *service;
    server_model_place *places; /* for each of the settings' cards; NULL in a governor's server */
    uint64_t uses;
    bool is_loading; /* one request at a time makes room and loads */
    atomic_uint_least64_t counts[SERVER_COUNTS];
} server_models;

/* Takes over the first model, whether or not this succeeds. It must not move afterwards. Close it in any
 * case; a zeroed one may be closed too. */
lw_status server_models_open(server_models *out, lw_model *first, server_service *service);
void server_models_close(server_models *models);

/* LW_CANCELLED if the interest ends during a wait. */
lw_status server_models_take(server_engine **out, server_models *models, size_t index,
                             server_interest interest);
void server_models_give_back(server_models *models, const server_engine *engine);

/* Each is about all that are loaded. */
void server_models_save(server_models *models, bool ending);
bool server_models_have_stalled(server_models *models);
bool server_models_have_devices(server_models *models);
lw_worker_figures server_models_figures(server_models *models);

#endif
