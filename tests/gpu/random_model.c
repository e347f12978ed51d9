#include "random_model.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "cpu/cpu.h"
#include "gpu/model/backend.h"

/* Of a weight whose codes are random and whose first half is 1; and the second half that centres it. */
static const struct {
    float deviation;
    float second;
} codes[LW_TYPE_COUNT] = {
    [LW_Q8_0] = {74, 0},        [LW_Q4_0] = {4.6F, 0},   [LW_Q4_1] = {4.6F, -7.5F}, [LW_Q5_0] = {9.2F, 0},
    [LW_Q5_1] = {9.2F, -15.5F}, [LW_Q4_K] = {255, 7.5F}, [LW_Q5_K] = {520, 15.5F},  [LW_Q6_K] = {1370, 0},
    [LW_Q2_K] = {14, 1.5F},     [LW_Q3_K] = {43, 0},     [LW_IQ4_NL] = {68, 0},     [LW_IQ4_XS] = {1250, 0},
    [LW_WIDE_IQ] = {690, 0},
};

/* With a deviation of 1. */
static float uniform(uint64_t *seed)
{
    return (float)(lw_random_unit(seed) - 0.5) * 3.46F;
}

/* Rows of padding get scales of 0. Columns of padding are random, and meet zeros in the input. */
static void fill_blocks(const lw_matrix *matrix, size_t panel, float deviation, uint64_t *seed)
{
    lw_type_traits traits = lw_traits(matrix->type);
    size_t block_bytes = traits.block_bytes * LW_PANEL;
    uint8_t *data = lw_panel_data(matrix, panel);
    for (size_t at = 0; at < lw_panel_bytes(matrix); at += sizeof(uint64_t)) {
        uint64_t bits = lw_random_next(seed);
        memcpy(data + at, &bits, sizeof bits);
    }
    for (uint8_t *block = data; block < data + lw_panel_bytes(matrix); block += block_bytes) {
        lw_f16 f16s[2][LW_PANEL];
        for (size_t row = 0; row < LW_PANEL; row++) {
            bool is_real = panel * LW_PANEL + row < matrix->rows;
            float scale =
                is_real ? deviation / codes[matrix->type].deviation * (0.5F + (float)block[row] / 256) : 0;
            f16s[0][row] = lw_float_to_f16(scale);
            f16s[1][row] = lw_float_to_f16(scale * codes[matrix->type].second);
            if (matrix->type == LW_WIDE_IQ) {
                f16s[1][row] = (uint16_t)(panel % LW_LEVEL_SETS);
            }
        }
        memcpy(block, f16s, (matrix->type == LW_WIDE_IQ ? traits.halves : traits.scales) * sizeof f16s[0]);
    }
}

static void fill_floats(const lw_matrix *matrix, size_t panel, float deviation, uint64_t *seed)
{
    void *data = lw_panel_data(matrix, panel);
    for (size_t i = 0; i < matrix->columns * LW_PANEL; i++) {
        float x = panel * LW_PANEL + i % LW_PANEL < matrix->rows ? deviation * uniform(seed) : 0;
        if (matrix->type == LW_F32) {
            ((float *)data)[i] = x;
        } else {
            ((uint16_t *)data)[i] = matrix->type == LW_F16 ? lw_float_to_f16(x) : lw_float_to_bf16(x);
        }
    }
}

typedef struct filling {
    const lw_matrix *matrix;
    float deviation;
    uint64_t seed;
} filling;

static void fill_panels(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const filling *f = context;
    for (size_t panel = begin; panel < end; panel++) {
        uint64_t seed = f->seed << 32 | panel;
        seed = lw_random_next(&seed);
        (lw_is_quantised(f->matrix->type) ? fill_blocks : fill_floats)(f->matrix, panel, f->deviation, &seed);
    }
}

static lw_matrix *matrix_of(lw_model *model, lw_role role, size_t layer)
{
    lw_model_weights *w = &model->weights;
    if (role < LW_LAYER_ROLES) {
        return &w->layers[layer].of[role];
    }
    if (role == LW_ROLE_FINAL_NORM) {
        return &w->final_norm;
    }
    return role == LW_ROLE_EMBEDDING ? &w->embedding : &w->head;
}

static size_t bytes_of(const lw_matrix *matrix, lw_role role)
{
    return lw_role_traits_of(role)->kind == LW_KIND_MATRIX
               ? lw_panel_count(matrix) * lw_panel_bytes(matrix)
               : lw_round_up(matrix->columns, LW_PANEL) * sizeof(float);
}

static lw_status describe(lw_model *model, const random_recipe *recipe, lw_role role, size_t layer)
{
    const lw_role_traits *traits = lw_role_traits_of(role);
    lw_type type = role == LW_ROLE_VALUE || role == LW_ROLE_HEAD ? recipe->value_type : recipe->type;
    lw_matrix *matrix = matrix_of(model, role, layer);
    *matrix = (lw_matrix){traits->kind == LW_KIND_MATRIX ? type : LW_F32,
                          lw_axis_length(&model->config, traits->rows, layer),
                          lw_axis_length(&model->config, traits->columns, layer), NULL};
    model->weights.bytes += bytes_of(matrix, role);
    model->weights.parameters += matrix->rows * matrix->columns;
    return LW_OK;
}

/* Scores then have a deviation of 2, so that a wrong key shows. */
static lw_status fill(lw_model *model, const random_recipe *recipe, lw_role role, size_t layer)
{
    (void)recipe;
    lw_matrix *matrix = matrix_of(model, role, layer);
    lw_role_kind kind = lw_role_traits_of(role)->kind;
    uint8_t *data = matrix->data = lw_alloc(bytes_of(matrix, role), 1);
    LW_TRY(data ? LW_OK : LW_ERROR_MEMORY);
    filling f = {matrix, role == LW_ROLE_EMBEDDING ? 1 : 1 / sqrtf((float)matrix->columns),
                 layer * LW_ROLES + role};
    f.deviation *= role == LW_ROLE_QUERY ? 2 : 1;
    if (kind == LW_KIND_MATRIX) {
        lw_thread_pool_run(model->pool, lw_panel_count(matrix), 1, fill_panels, &f);
    }
    for (size_t i = 0; kind != LW_KIND_MATRIX && i < matrix->columns; i++) {
        ((float *)data)[i] = (kind == LW_KIND_NORM ? 1.0F : 0) + 0.2F * uniform(&f.seed);
    }
    lw_matrix_mover move = model->backend->ops->move_matrix;
    lw_status status = move ? move(model->backend, matrix, bytes_of(matrix, role)) : LW_OK;
    if (move) {
        free(data);
    }
    return status;
}

static lw_status release(lw_model *model, const random_recipe *recipe, lw_role role, size_t layer)
{
    (void)recipe;
    free(matrix_of(model, role, layer)->data);
    return LW_OK;
}

static lw_status for_each_matrix(lw_model *model, const random_recipe *recipe,
                                 lw_status (*visit)(lw_model *, const random_recipe *, lw_role, size_t))
{
    for (size_t layer = 0; layer < model->config.layers; layer++) {
        for (lw_role role = 0; role < (layer == 0 ? LW_ROLES : LW_LAYER_ROLES); role++) {
            LW_TRY(lw_has_role(&model->config, role, layer) ? visit(model, recipe, role, layer) : LW_OK);
        }
    }
    return LW_OK;
}

lw_status random_model_create(lw_model **out, const random_recipe *recipe, const char *device)
{
    lw_model *model = *out = lw_alloc(1, sizeof *model);
    if (!model) {
        return LW_ERROR_MEMORY;
    }
    lw_config *config = &model->config;
    *config = recipe->config;
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        lw_attention_config *attention = &config->attention[kind];
        attention->query_scale = 1 / sqrtf((float)config->head_size);
        for (size_t i = 0; i < config->head_size / 2; i++) {
            attention->frequencies[i] =
                powl(kind == LW_LAYER_FULL ? 5e5L : 1e4L, -2.0L * i / config->head_size);
        }
    }
    config->unrotated_query_scale = 0.9F * config->attention[LW_LAYER_FULL].query_scale;
    lw_model_init_ropes(model);
    bool is_cpu = strcmp(device, "cpu") == 0;
    lw_kernels sets[LW_MAX_KERNEL_SETS];
    size_t set_count = lw_kernels_available(sets);
    model->kernels = sets[is_cpu ? 0 : set_count - 1];
    model->kind = is_cpu ? &lw_cpu_backend : &lw_gpu_backend;
    model->shard = (lw_shard){.kv_heads = config->kv_heads, .columns = config->feed_forward};
    model->candidates = config->vocab;
    model->weights.layers = lw_alloc(config->layers, sizeof(lw_layer_weights));
    LW_TRY(model->weights.layers ? for_each_matrix(model, recipe, describe) : LW_ERROR_MEMORY);
    LW_TRY(lw_fair_lock_create(&model->lock));
    LW_TRY(lw_thread_pool_create(&model->pool,
                                 model->weights.bytes > 1 << 26 ? lw_min(lw_usable_cores(), 16) : 1));
    lw_backend_setup setup = {config, &model->shard, &model->kernels, model->pool, &model->weights};
    LW_TRY(model->kind->create(&model->backend, &setup, device));
    return for_each_matrix(model, recipe, fill);
}

void random_model_free(lw_model *model)
{
    if (!model) {
        return;
    }
    if (model->backend) {
        if (!model->backend->ops->move_matrix) {
            (void)for_each_matrix(model, NULL, release);
        }
        model->backend->ops->free(model->backend);
    }
    lw_thread_pool_free(model->pool);
    lw_fair_lock_free(model->lock);
    free(model->weights.layers);
    free(model);
}

lw_status random_model_state(lw_state **out, const lw_model *model, const lw_wave_shape *sizes)
{
    lw_wave_shape leading = lw_model_wave_shape(model);
    leading.sinks = sizes->sinks;
    leading.window = sizes->window;
    leading.cells = sizes->cells;
    leading.horizon = sizes->horizon;
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, &leading);
    LW_TRY(model->backend->ops->create_state(out, model->backend, shapes));
    return lw_model_admit(model, *out, &leading, false);
}
