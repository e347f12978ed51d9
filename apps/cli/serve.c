/* longwave serve: the server's settings, and its life from the first request to SIGTERM. */
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "command.h"
#include "console.h"
#include "load.h"
#include "markup.h"
#include "recalled.h"
#include "server/server.h"
#include "wording.h"

enum {
    USUAL_POOL_BYTES = 1000 * 1000 * 1000,
    LEAST_POOL_STATES = 4, /* a conversation keeps two or three */
    NAP_MICROSECONDS = 20000
};

typedef struct service {
    server_listener listener;
    lw_model *model;
    cli_markup markup;
    cli_stream_plan plan;
    server *server;
} service;

static atomic_uint stop_signals;

static void on_stop_signal(int number)
{
    (void)number;
    stop_signals++;
}

static void catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) { /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    }
}

static void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
static void say_nothing(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Unlike the console's calls, for any thread. */
static void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char line[2 * LW_ERROR_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "%s\n", line);
}

static void say_nothing(const char *format, ...)
{
    (void)format;
}

static const char *api_key(const cli_settings *settings)
{
    const char *key = settings->api_key ? settings->api_key : getenv("LONGWAVE_API_KEY");
    return key && *key ? key : NULL;
}

static server_settings translate(const service *s, const cli_settings *settings, uint64_t state_bytes)
{
    uint64_t usual_pool = lw_max(USUAL_POOL_BYTES, LEAST_POOL_STATES * state_bytes);
    return (server_settings){
        .model_name = settings->model,
        .chat_template = s->markup.custom,
        .stream = s->plan.options,
        .api_key = api_key(settings),
        .allowed_hosts = {settings->allowed_hosts.items, settings->allowed_hosts.count},
        .allowed_origins = {settings->allowed_origins.items, settings->allowed_origins.count},
        .parallel = settings->parallel,
        .queue = settings->queue,
        .max_tokens = settings->max_tokens,
        .body_limit = settings->body_limit,
        .idle_seconds = (unsigned)settings->idle_timeout,
        .pool_memory = settings->pool_memory ? settings->pool_memory : usual_pool,
        .pool_folder = settings->pool_folder,
        .pool_disk = settings->pool_disk,
        .log = settings->quiet ? say_nothing : say,
        .warn = say,
    };
}

/* What would go wrong with every request is better heard now. */
static lw_status try_stream(lw_stream_info *state, const service *s)
{
    lw_stream *stream = NULL;
    LW_TRY(lw_stream_create(&stream, s->model, &s->plan.options));
    *state = cli_stream_info(stream);
    lw_recall_state told = LW_RECALL_OFF;
    cli_warn_of_tape(&told, stream);
    lw_stream_free(stream);
    return LW_OK;
}

static void tell_of_memory(const server_settings *chosen, const lw_stream_info *state)
{
    cli_tell("%s", cli_state_shape(state).text);
    cli_tell("up to %zu requests at once, with a state of %s each, and %s for states to reuse",
             chosen->parallel, cli_bytes(state->state_bytes).text, cli_bytes(chosen->pool_memory).text);
    if (chosen->pool_memory < 2 * state->state_bytes && !chosen->pool_folder) {
        cli_note("a chat needs room for two states to be reused; raise --pool-memory");
    }
    if (chosen->parallel * state->state_bytes + chosen->pool_memory > lw_available_memory()) {
        cli_insist("warning: that is more memory than is free; lower --parallel, --pool-memory or --memory");
    }
}

static lw_status start(service *s, const cli_settings *settings)
{
    LW_TRY(server_listener_open(&s->listener, settings->host, (uint16_t)settings->port));
    LW_TRY(cli_load_model(&s->model, settings));
    LW_TRY(cli_markup_open(&s->markup, lw_model_tokenizer(s->model), settings));
    LW_TRY(cli_plan_conversation(&s->plan, s->model, 0, settings));
    lw_stream_info state;
    LW_TRY(try_stream(&state, s));

    server_settings chosen = translate(s, settings, state.state_bytes);
    tell_of_memory(&chosen, &state);
    if (!s->listener.is_loopback && !chosen.api_key) {
        cli_insist("warning: anyone who can reach this machine can use the server; --api-key limits that");
    }
    catch_stop_signals();
    LW_TRY(server_start(&s->server, s->model, &s->listener, &chosen));
    say("serving %s at %s", settings->model, s->listener.url);
    return LW_OK;
}

static void wait_for_the_end(server *running, const cli_settings *settings)
{
    while (stop_signals == 0) {
        server_tend(running);
        usleep(NAP_MICROSECONDS);
    }
    server_close(running);
    if (server_is_busy(running) && !settings->quiet) {
        say("stopping: requests have %s to finish, or until the next signal",
            cli_duration((double)settings->grace).text);
    }
    double deadline = lw_seconds() + (double)settings->grace;
    while (server_is_busy(running) && stop_signals == 1 && lw_seconds() < deadline) {
        usleep(NAP_MICROSECONDS);
    }
}

static lw_status run(const cli_settings *settings)
{
    service s = {0};
    lw_status status = start(&s, settings);
    if (status == LW_OK) {
        wait_for_the_end(s.server, settings);
    }
    server_free(s.server);
    cli_markup_close(&s.markup);
    lw_model_free(s.model);
    server_listener_close(&s.listener);
    return status;
}

const cli_command cli_serve_command = {
    .name = "serve",
    .usage = "",
    .summary = "serve the OpenAI API and a chat page",
    .details =
        "Answers /v1/chat/completions, /v1/completions and /v1/models, for several clients at once, and "
        "reads only what is new in each request. The chat page is at the address that it prints.",
    .example = "--port 8080 --pool-folder ./states",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_BIT(CLI_TEMPLATE) |
               (CLI_BIT(CLI_POOL_DISK + 1) - CLI_BIT(CLI_HOST)) /* and all between these */,
    .run = run,
};
