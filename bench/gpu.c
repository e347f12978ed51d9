/* The speed of a device, on random weights in the shape of LLaMA 3.1 8B with the default state.
 *
 *     bench_gpu DEVICE [--layers N] TYPE[:DEPTH]...
 *
 * For each type of weights: prefill and greedy generation at the start, and again once DEPTH tokens have
 * really been read. Generation is timed over two whole blocks, so it includes their plans and folds. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "gpu/model/model.h"
#include "gpu/runtime/device.h"
#include "random_model.h"

enum {
    TIMED_PROMPT = 4 * LW_BLOCK,
    TIMED_REPLY = 2 * LW_BLOCK
};

static const lw_wave_shape sizes = {.sinks = LW_SINKS, .window = 1024, .cells = 7168, .horizon = 8196};

typedef struct run {
    lw_model *model;
    lw_state *state;
    size_t depth;
    uint64_t seed;
    float *logits; /* and then the residual */
    double bandwidth;
} run;

static lw_status read_block(run *r)
{
    lw_token tokens[LW_BLOCK];
    for (size_t i = 0; i < LW_BLOCK; i++) {
        tokens[i] = (lw_token)(lw_random_next(&r->seed) % r->model->config.vocab);
    }
    r->depth += LW_BLOCK;
    return lw_model_step(r->model, &(lw_step_part){r->state, tokens, LW_BLOCK, .logit_rows = 0}, 1);
}

/* A step leaves its fold running. */
static lw_status wait_for_device(const run *r)
{
    size_t refusals[LW_STEP_ROWS];
    return r->model->backend->ops->wait(r->model->backend, refusals);
}

static lw_status generate(run *r, size_t count)
{
    lw_shortlist listed = {1, {0}};
    for (size_t i = 0; i < count; i++, r->depth++) {
        lw_token token = listed.tokens[0];
        lw_step_part part = {r->state,
                             &token,
                             1,
                             1,
                             r->logits,
                             .shortlist = 1,
                             .listed = &listed,
                             .residual = r->logits + r->model->config.vocab};
        LW_TRY(lw_model_step(r->model, &part, 1));
    }
    return wait_for_device(r);
}

/* All the weights but the embedding, and the visible part of the KV cache. */
static double token_bytes(const run *r)
{
    const lw_config *config = &r->model->config;
    const lw_matrix *embedding = &r->model->weights.embedding;
    size_t recent = lw_min(r->depth, sizes.window) + LW_BLOCK / 2;
    size_t cells = lw_min(r->depth - lw_min(r->depth, sizes.window), sizes.cells);
    size_t state =
        config->layers * config->kv_heads * 2 * config->head_size * (recent * sizeof(lw_f16) + cells);
    return (double)(r->model->weights.bytes - lw_panel_count(embedding) * lw_panel_bytes(embedding) + state);
}

static lw_status measure(run *r)
{
    size_t depth = r->depth;
    LW_TRY(wait_for_device(r));
    double bytes = token_bytes(r);
    double start = lw_seconds();
    LW_TRY(generate(r, TIMED_REPLY));
    double generated = lw_seconds();
    for (size_t i = 0; i < TIMED_PROMPT; i += LW_BLOCK) {
        LW_TRY(read_block(r));
    }
    LW_TRY(wait_for_device(r));
    double speed = TIMED_REPLY / (generated - start);
    printf("%-7s %8zu %10.0f %10.1f %8.0f", lw_traits(r->model->weights.embedding.type).name, depth,
           TIMED_PROMPT / (lw_seconds() - generated), speed, speed * bytes / 1e9);
    printf(r->bandwidth > 0 ? " %7.1f%%\n" : "\n", 100 * speed * bytes / r->bandwidth);
    if (lw_gpu_check_graphs(((lw_gpu_model *)r->model->backend)->gpu) != LW_OK) {
        printf("warning: %s\n", lw_last_error());
    }
    (void)fflush(stdout);
    return LW_OK;
}

static lw_status measure_depths(run *r, size_t depth)
{
    r->logits = lw_alloc(r->model->config.vocab + r->model->config.hidden, sizeof(float));
    LW_TRY(r->logits ? random_model_state(&r->state, r->model, &sizes) : LW_ERROR_MEMORY);
    LW_TRY(read_block(r)); /* to load the kernels and make the graph */
    LW_TRY(generate(r, 4));
    r->model->backend->ops->reset_state(r->state);
    r->depth = 0;
    LW_TRY(measure(r));
    if (depth <= r->depth) {
        return LW_OK;
    }
    while (r->depth < depth) {
        LW_TRY(read_block(r));
    }
    return measure(r);
}

static lw_status measure_type(const char *device, double bandwidth, size_t layers, const char *request)
{
    random_recipe recipe = {.type = LW_TYPE_COUNT};
    size_t length = strcspn(request, ":");
    for (lw_type type = 0; type < LW_TYPE_COUNT; type++) {
        const char *name = lw_traits(type).name;
        recipe.type =
            type != LW_BYTES && strlen(name) == length && !memcmp(name, request, length) ? type : recipe.type;
    }
    if (recipe.type == LW_TYPE_COUNT) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is not a type of weights", request);
    }
    recipe.value_type = recipe.type;
    recipe.config = (lw_config){.layers = layers,
                                .hidden = 4096,
                                .feed_forward = 14336,
                                .heads = 32,
                                .kv_heads = 8,
                                .head_size = 128,
                                .vocab = 128256,
                                .norm_epsilon = 1e-5F,
                                .embedding_scale = 1};
    run r = {.bandwidth = bandwidth};
    lw_status status = random_model_create(&r.model, &recipe, device);
    if (status == LW_OK) {
        status = measure_depths(&r, request[length] ? strtoul(request + length + 1, NULL, 10) : 0);
        r.model->backend->ops->free_state(r.state);
    }
    random_model_free(r.model);
    free(r.logits);
    return status;
}

static lw_status measure_all(const char *device, size_t layers, char *const *requests)
{
    lw_gpu *gpu = NULL;
    LW_TRY(lw_gpu_open(&gpu, device));
    double bandwidth = lw_gpu_bandwidth(gpu);
    printf("%s: %s", lw_gpu_info(gpu)->name, lw_gpu_info(gpu)->description);
    printf(bandwidth > 0 ? ", with a bandwidth of %.0f GB/s\n" : ", whose driver states no bandwidth\n",
           bandwidth / 1e9);
    printf("prefill uses %s\n", lw_gpu_start_blas(gpu) ? "cuBLAS" : "the kernels of generation");
    lw_gpu_close(gpu);
    printf("%-7s %8s %10s %10s %8s %8s\n", "weights", "depth", "prompt/s", "generate/s", "GB/s", "share");
    for (; *requests; requests++) {
        LW_TRY(measure_type(device, bandwidth, layers, *requests));
    }
    return LW_OK;
}

int main(int argc, char **argv)
{
    bool has_layers = argc > 3 && strcmp(argv[2], "--layers") == 0;
    size_t layers = has_layers ? strtoul(argv[3], NULL, 10) : 32;
    if (argc < (has_layers ? 5 : 3) || layers == 0 || layers > LW_MAX_LAYERS) {
        (void)fprintf(stderr, "usage: %s DEVICE [--layers N] TYPE[:DEPTH]...\n", argv[0]);
        return 2;
    }
    if (measure_all(argv[1], layers, argv + (has_layers ? 4 : 2)) != LW_OK) {
        (void)fprintf(stderr, "%s\n", lw_last_error());
        return 1;
    }
    return 0;
}
