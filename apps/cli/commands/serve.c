/* longwave serve: the server's settings, and its life from the first request to SIGTERM. */
#include "cli/commands/serve.h"

#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "chat/conversation.h"
#include "cli/chat/recalled.h"
#include "cli/command.h"
#include "cli/setup/load.h"
#include "cli/setup/workers.h"
#include "cli/term/console.h"
#include "cli/term/wording.h"
#include "cluster/cluster.h"
#include "hub/short_names.h"
#include "server/http/server.h"
#include "server/queue/queue.h"
#include "tokenizer/tokenizer.h"

enum {
    USUAL_POOL_BYTES = 1000 * 1000 * 1000,
    LEAST_REQUEST_BYTES = 1 << 30,
    USUAL_REQUEST_BODIES = 20, /* room for four of the largest, if they are English, and for small ones */
    /* A heartbeat comes on time however slow the model is, but one matmul may take seconds. */
    STALL_TIMEOUTS = 6,
    NAP_MICROSECONDS = 20000,
    LONG_NAP_MICROSECONDS = 250000 /* a signal ends it */
};

typedef struct service {
    server_listener listener;
    lw_model *model; /* the first, until the server has it */
    server_model_card *cards;
    server *server;

    const char **keys;
    size_t key_count;
    size_t key_room;
    char *key_lines; /* which those point into, if they are from the environment */

    cli_workers workers; /* of a governor */
    lw_worker_post post; /* of a worker */
    char *folder;        /* of a replica */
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

const char *cli_api_key_lines(const cli_settings *settings)
{
    const char *lines = getenv("LONGWAVE_API_KEY");
    return settings->api_keys.count == 0 && lines && *lines ? lines : NULL;
}

static lw_status add_key(service *s, const char *key)
{
    LW_TRY(LW_RESERVE(s->keys, s->key_room, s->key_count + 1));
    s->keys[s->key_count++] = key;
    return LW_OK;
}

/* A key may have any character that a header can, so only the end of a line can part two. */
static lw_status gather_keys(service *s, const cli_settings *settings)
{
    if (lw_is_worker()) {
        return add_key(s, s->post.key);
    }
    for (size_t i = 0; i < settings->api_keys.count; i++) {
        LW_TRY(add_key(s, settings->api_keys.items[i]));
    }
    const char *lines = cli_api_key_lines(settings);
    if (!lines) {
        return LW_OK;
    }
    char *rest = s->key_lines = lw_format("%s", lines);
    LW_TRY(rest ? LW_OK : LW_ERROR_MEMORY);
    for (const char *key = strsep(&rest, "\r\n"); key; key = strsep(&rest, "\r\n")) {
        LW_TRY(*key ? add_key(s, key) : LW_OK);
    }
    return s->key_count > 0 ? LW_OK : LW_FAIL(LW_ERROR_ARGUMENT, "LONGWAVE_API_KEY has only empty lines");
}

/* --revision is the first model's. */
static cli_settings settings_for(const cli_settings *settings, size_t index)
{
    cli_settings own = *settings;
    if (index > 0) {
        own.model = settings->added_models.items[index - 1];
        own.revision = cli_options[CLI_REVISION].fallback;
        own.given &= ~CLI_BIT(CLI_REVISION);
    }
    return own;
}

static lw_status load_model(lw_model **out, size_t index, void *settings)
{
    cli_settings own = settings_for(settings, index);
    return cli_load_model(out, &own);
}

/* A folder that is called as a known model is, is not that model. */
static const char *alias_of(const char *name)
{
    const lw_known_model *known = lw_find_known_model(name);
    if (!known || access(name, F_OK) == 0) {
        return NULL;
    }
    if (strcasecmp(name, known->name) == 0) {
        return known->repository;
    }
    return access(known->name, F_OK) == 0 ? NULL : known->name;
}

static void fill_card(server_model_card *card, const cli_settings *settings, const lw_model *model,
                      const lw_tokenizer *tokenizer)
{
    lw_model_info info = lw_model_info_of(model);
    *card = (server_model_card){settings->model, alias_of(settings->model), .parameters = info.parameters,
                                .bytes = info.weight_bytes + info.scratch_bytes,
                                .sampling = cli_sampling(settings, model, NAN)};
    (void)snprintf(card->family, sizeof card->family, "%s", info.family);
    (void)snprintf(card->weights, sizeof card->weights, "%s", info.weights);
    (void)snprintf(card->bos, sizeof card->bos, "%s", tokenizer->chat.bos ? tokenizer->chat.bos : "");
    (void)snprintf(card->eos, sizeof card->eos, "%s", tokenizer->chat.eos ? tokenizer->chat.eos : "");
    lw_chat_template *custom = NULL;
    if (!settings->chat.chat_template ||
        lw_chat_template_load(&custom, settings->chat.chat_template) == LW_OK) {
        card->thinks = lw_chat_format_of(tokenizer, custom).marks != NULL;
    }
    lw_chat_template_free(custom);
}

/* It is downloaded now, and what is wrong with it is heard now. */
static lw_status describe_model(server_model_card *card, const cli_settings *settings)
{
    lw_model *description = NULL;
    lw_tokenizer *tokenizer = NULL;
    char *path = NULL;
    lw_status status = cli_describe_model(&description, settings);
    status = status == LW_OK ? cli_locate(&path, settings, LW_HUB_ALL) : status;
    status = status == LW_OK ? lw_tokenizer_load(&tokenizer, path) : status;
    if (status == LW_OK) {
        fill_card(card, settings, description, tokenizer);
    }
    free(path);
    lw_tokenizer_free(tokenizer);
    lw_model_free(description);
    return status;
}

static lw_status make_cards(service *s, const cli_settings *settings)
{
    if (settings->added_models.count > 0 && lw_cluster_mesh()->ranks > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "MPI ranks serve one model, so they take no --add-model");
    }
    s->cards = lw_alloc(1 + settings->added_models.count, sizeof *s->cards);
    LW_TRY(s->cards ? LW_OK : LW_ERROR_MEMORY);
    if (s->model) {
        fill_card(s->cards, settings, s->model, lw_model_tokenizer(s->model));
    }
    for (size_t i = s->model != NULL; i <= settings->added_models.count; i++) {
        cli_settings own = settings_for(settings, i);
        for (size_t k = 0; k < i; k++) {
            if (strcasecmp(lw_full_model_name(own.model), lw_full_model_name(s->cards[k].name)) == 0) {
                return LW_FAIL(LW_ERROR_ARGUMENT, "the model '%s' is given twice", own.model);
            }
        }
        LW_TRY(describe_model(&s->cards[i], &own));
    }
    return LW_OK;
}

static server_settings translate(const service *s, const cli_settings *settings, uint64_t state_bytes)
{
    uint64_t usual_pool = lw_max(USUAL_POOL_BYTES, SERVER_LEAST_POOL_STATES * state_bytes);
    uint64_t usual_requests = lw_max(LEAST_REQUEST_BYTES, USUAL_REQUEST_BODIES * settings->body_limit);
    return (server_settings){
        .models = s->cards,
        .model_count = 1 + settings->added_models.count,
        .model_memory = settings->model_memory ? settings->model_memory
                                               : (lw_available_memory() + (s->model ? s->cards->bytes : 0)) /
                                                     2 / lw_max(settings->workers, 1),
        .load_model = load_model,
        .user = (void *)settings,
        .chat = &settings->chat,
        .started = time(NULL),
        .api_keys = {s->keys, s->key_count},
        .allowed_hosts = {settings->allowed_hosts.items, settings->allowed_hosts.count},
        .allowed_origins = {settings->allowed_origins.items, settings->allowed_origins.count},
        .parallel = settings->parallel,
        .queue = settings->queue,
        .max_tokens = settings->max_tokens,
        .drafts = settings->draft,
        .body_limit = settings->body_limit,
        .request_memory = settings->request_memory ? settings->request_memory : usual_requests,
        .idle_seconds = (unsigned)settings->idle_timeout,
        .stall_seconds = STALL_TIMEOUTS * settings->peer_timeout,
        .on_stall = lw_is_worker() ? lw_worker_report_stall : NULL,
        .pool_memory = settings->pool_memory ? settings->pool_memory : usual_pool,
        .pool_grows = settings->pool_memory == 0,
        .pool_folder = s->folder ? s->folder : settings->pool_folder,
        .pool_disk = settings->pool_disk,
        .governor = s->workers.governor,
        .is_worker = s->post.folder != NULL,
        .log = settings->quiet ? say_nothing : say,
        .warn = say,
    };
}

/* What would go wrong with every request is better heard now. */
static lw_status try_stream(lw_stream_info *state, const lw_model *model, const cli_settings *settings)
{
    lw_chat_setup chat;
    lw_chat_setup_init(&chat, model, &settings->chat);
    LW_TRY(lw_chat_plan(&(lw_stream_options){0}, &chat, 0, &settings->chat));
    lw_stream *stream = NULL;
    LW_TRY(lw_stream_create(&stream, model, &chat.stream));
    *state = lw_stream_info_of(stream);
    lw_recall_state told = LW_RECALL_OFF;
    lw_warn_of_tape(&told, stream, &cli_observer);
    lw_stream_free(stream);
    return LW_OK;
}

static void tell_of_memory(const server_settings *chosen, const lw_stream_info *state)
{
    cli_tell("%s", cli_state_shape(state).text);
    cli_tell(
        "up to %zu requests at once and a short one, with a state of %s each, and %s for states to reuse",
        chosen->parallel, lw_say_bytes(state->state_bytes).text, lw_say_bytes(chosen->pool_memory).text);
    cli_tell("up to %s for the text and tokens of all requests", lw_say_bytes(chosen->request_memory).text);
    if (chosen->pool_memory < 2 * state->state_bytes && !chosen->pool_folder) {
        cli_note("a chat needs room for two states to be reused; raise --pool-memory");
    }
    if ((chosen->parallel + 1) * state->state_bytes + chosen->pool_memory > lw_available_memory()) {
        cli_insist("warning: that is more memory than is free; lower --parallel, --pool-memory or --memory");
    }
}

/* Replicas share a port, which the first chooses, and each has its own part of the cache's folder. */
static lw_status take_places(service *s, const cli_settings *settings)
{
    const lw_mesh *mesh = lw_cluster_mesh();
    uint16_t port = (uint16_t)settings->port;
    if (mesh->replica == 0) {
        LW_TRY(server_listener_open(&s->listener, settings->host, port, mesh->replicas > 1));
        port = s->listener.port;
    }
    lw_cluster_spread(&port, sizeof port);
    LW_TRY(mesh->replica > 0 ? server_listener_open(&s->listener, settings->host, port, true) : LW_OK);
    if (mesh->replicas > 1 && settings->pool_folder) {
        (void)mkdir(settings->pool_folder, 0700); /* the cache tells what is wrong */
        s->folder = lw_format("%s/replica-%zu", settings->pool_folder, mesh->replica);
        LW_TRY(s->folder ? LW_OK : LW_ERROR_MEMORY);
    }
    return LW_OK;
}

static lw_status prepare_model(server_settings *out, service *s, const cli_settings *settings)
{
    LW_TRY(cli_load_model(&s->model, settings));
    LW_TRY(make_cards(s, settings));
    lw_stream_info state;
    LW_TRY(try_stream(&state, s->model, settings));
    *out = translate(s, settings, state.state_bytes);
    tell_of_memory(out, &state);
    return LW_OK;
}

static lw_status prepare_workers(server_settings *out, service *s, const cli_settings *settings)
{
    if (lw_cluster_mesh()->ranks > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "a governor is one process; give mpirun to its workers, with --launcher");
    }
    LW_TRY(make_cards(s, settings));
    LW_TRY(cli_workers_start(&s->workers, settings, say));
    *out = translate(s, settings, 0);
    /* The workers refuse, since only they can tell which request is short. One more must reach each for that.
     */
    out->parallel = 0;
    out->queue =
        settings->workers * (server_most_requests(settings->parallel, cli_worker_queue(settings)) + 1);
    return LW_OK;
}

static lw_status start(service *s, const cli_settings *settings)
{
    LW_TRY(gather_keys(s, settings));
    LW_TRY(take_places(s, settings));
    server_settings chosen;
    LW_TRY(
        (settings->workers > 0 && !lw_is_worker() ? prepare_workers : prepare_model)(&chosen, s, settings));
    cli_note_small_model(settings);
    if (!s->listener.is_loopback && s->key_count == 0) {
        cli_insist("warning: anyone who can reach this machine can use the server; --api-key limits that");
    }
    if (chosen.is_worker) {
        cli_worker_await_folder(&s->post);
    }
    catch_stop_signals();
    lw_model *first = s->model;
    s->model = NULL;
    LW_TRY(server_start(&s->server, first, &s->listener, &chosen));
    if (chosen.is_worker) {
        lw_worker_announce(s->listener.port);
    } else {
        say("serving %s at %s", settings->model, s->listener.url);
    }
    return LW_OK;
}

static void wait_for_the_end(server *running, const cli_settings *settings)
{
    while (stop_signals == 0 && !lw_worker_must_stop()) {
        server_tend(running);
        if (lw_is_worker()) {
            lw_worker_figures figures = server_figures(running);
            lw_worker_show(&figures);
        }
        usleep(lw_is_worker() ? NAP_MICROSECONDS : LONG_NAP_MICROSECONDS);
    }
    server_close(running);
    if (server_is_busy(running) && !settings->quiet) {
        say("stopping: requests have %s to finish, or until the next signal",
            lw_say_duration((double)settings->grace).text);
    }
    double deadline = lw_seconds() + (double)settings->grace;
    while (server_is_busy(running) && stop_signals <= 1 && lw_seconds() < deadline) {
        usleep(NAP_MICROSECONDS);
    }
}

static lw_status choose_settings(cli_settings *out, service *s, const cli_settings *given)
{
    *out = *given;
    if (given->workers == 0 && (cli_given(given, CLI_STANDBY) || given->launcher)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs --workers", given->launcher ? "--launcher" : "--standby");
    }
    if (!lw_is_worker()) {
        return LW_OK;
    }
    cli_set_quiet(true);
    return cli_worker_wake(out, &s->post, given);
}

static lw_status run(const cli_settings *given)
{
    service s = {.listener.descriptor = -1};
    cli_settings settings;
    lw_status status = choose_settings(&settings, &s, given);
    status = status == LW_OK ? start(&s, &settings) : status;
    if (status == LW_OK) {
        wait_for_the_end(s.server, &settings);
    }
    if (server_free(s.server) != LW_OK) {
        say("longwave: %s", lw_last_error());
        _exit(EXIT_FAILURE);
    }
    cli_workers_stop(&s.workers);
    free(s.cards);
    lw_model_free(s.model);
    server_listener_close(&s.listener);
    free(s.post.folder);
    free(s.folder);
    free(s.keys);
    free(s.key_lines);
    return status;
}

const cli_command cli_serve_command = {
    .name = "serve",
    .usage = "",
    .summary = "serve the APIs of OpenAI, Anthropic and Ollama, and a chat page",
    .details = "Answers the clients of OpenAI, Anthropic and Ollama, with tools, schemas and thinking, "
               "several at once, and "
               "reads only what is new in each request. The chat page is at the address that it prints.",
    .example = "--port 8080 --pool-folder ./states",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_BIT(CLI_READ) |
               CLI_BIT(CLI_TEMPLATE) | CLI_BIT(CLI_THINK) | CLI_BIT(CLI_DRAFT) | CLI_BIT(CLI_REPLICAS) |
               CLI_SAMPLING_OPTIONS |
               (CLI_BIT(CLI_LAUNCHER + 1) - CLI_BIT(CLI_HOST)) /* and all between these */,
    .run = run,
};
