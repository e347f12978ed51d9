/* Whether the server can take requests. */
#include "formats/json_text.h"
#include "server/http/exchange.h"

static json_t *describe_workers(const char *status, const lw_governor_census *census)
{
    json_t *workers = json_array();
    for (const lw_place_census *place = census->places; place < census->places + census->workers; place++) {
        workers = lw_json_append(workers, json_pack("{ss sI sI}", "state", place->state, "requests",
                                                    (json_int_t)place->requests, "failures",
                                                    (json_int_t)place->failures));
    }
    json_t *retired = json_object();
    for (lw_fate fate = 0; fate < LW_FATES; fate++) {
        retired = lw_json_set(retired, lw_fate_name(fate), json_integer((json_int_t)census->retired[fate]));
    }
    return json_pack("{ss so sI so}", "status", status, "workers", workers, "standby",
                     (json_int_t)census->standby, "retired", retired);
}

static json_t *describe_health(bool *is_well, server *running)
{
    server_service *service = &running->service;
    const char *status = server_queue_count(&service->queue).closed ? SERVER_SHUTTING_DOWN : NULL;
    if (!service->settings.governor) {
        status = server_models_have_stalled(&running->models) ? SERVER_STALLED : status;
        status = server_models_have_devices(&running->models) ? status : "device_lost";
        *is_well = !status;
        return json_pack("{ss}", "status", status ? status : "ok");
    }
    lw_governor_census census;
    lw_governor_count(&census, service->settings.governor);
    *is_well = !status && census.ready > 0;
    if (!status) {
        status = census.ready == census.workers ? "ok" : "degraded";
        status = census.ready > 0 ? status : "recovering";
    }
    return describe_workers(status, &census);
}

enum MHD_Result server_show_health(server_exchange *exchange)
{
    bool is_well = false;
    char *text = server_print_json("", describe_health(&is_well, exchange->server), "");
    return server_send_text(exchange, is_well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, SERVER_JSON_TYPE,
                            text);
}
