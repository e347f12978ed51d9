/* The GPU back end's memory: its buffers, and the weights. */
#include <stdlib.h>

#include "base/error.h"
#include "gpu/attention/wave.h"
#include "gpu/model/model.h"

enum {
    SLAB_BYTES = 256 << 20, /* OpenCL limits the size of one buffer */
    MATRIX_ALIGNMENT = 256
};

lw_status lw_gpu_grow(lw_gpu_space *space, lw_gpu *gpu, size_t bytes, const char *purpose)
{
    if (bytes > space->bytes) {
        uint8_t *larger = NULL;
        LW_TRY(lw_gpu_allocate(&larger, gpu, bytes, purpose));
        lw_gpu_release(gpu, space->data);
        *space = (lw_gpu_space){larger, bytes};
    }
    return LW_OK;
}

static void carve(lw_gpu_model *m, lw_carver *scratch, const lw_config *config, const lw_shard *shard)
{
    for (lw_buffer i = 0; i < LW_BUFFERS; i++) {
        m->lengths[i] = lw_round_up(lw_buffer_length(config, shard, i), LW_GROUP);
        m->buffers[i] =
            lw_carve(scratch, (i == LW_LOGITS ? LW_LOGIT_ROWS : LW_STEP_ROWS) * m->lengths[i], sizeof(float));
    }
    size_t groups = LW_STEP_ROWS * lw_ceil_div(lw_widest_input(config, shard), LW_GROUP);
    m->inputs[0] = lw_carve(scratch, groups, sizeof(lw_input_group));
    m->inputs[1] = lw_carve(scratch, groups, sizeof(lw_input_group));
    m->attended =
        lw_carve(scratch, LW_STEP_ROWS * m->lengths[LW_ATTENDED] / LW_GROUP, sizeof(lw_input_group));
    m->converted = lw_carve(scratch, groups * LW_GROUP, sizeof(float));
    m->ranks = lw_carve(scratch, lw_gpu_rank_count(config), sizeof(uint64_t));
    m->winners = lw_carve(scratch, (size_t)LW_LOGIT_ROWS * LW_MOST_SHORTLIST, sizeof(uint64_t));
    m->refusals = lw_carve(scratch, LW_STEP_ROWS, sizeof(uint32_t));
}

static size_t scratch_bytes(const lw_config *config, const lw_shard *shard)
{
    lw_gpu_model m;
    lw_carver measure = {0};
    carve(&m, &measure, config, shard);
    return measure.used;
}

static lw_status add_slab(lw_gpu_model *m, size_t least_bytes)
{
    lw_gpu_space *slabs = lw_resize(m->slabs, m->slab_count + 1, sizeof *slabs);
    if (!slabs) {
        return LW_ERROR_MEMORY;
    }
    m->slabs = slabs;
    slabs[m->slab_count] = (lw_gpu_space){0};
    size_t all = m->setup.weights->bytes;
    size_t bytes = lw_max(least_bytes, lw_min(all - lw_min(all, m->moved_bytes), SLAB_BYTES));
    LW_TRY(lw_gpu_grow(&slabs[m->slab_count], m->gpu, bytes, "the model's weights"));
    m->slab_count++;
    return LW_OK;
}

/* A matrix goes into the first slab that has room, which fills from its end. */
static lw_status move_matrix(lw_backend *backend, lw_matrix *matrix, size_t bytes)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    size_t room = lw_round_up(bytes, MATRIX_ALIGNMENT);
    size_t slab = 0;
    while (slab < m->slab_count && m->slabs[slab].bytes < room) {
        slab++;
    }
    LW_TRY(slab < m->slab_count ? LW_OK : add_slab(m, room));
    m->slabs[slab].bytes = (m->slabs[slab].bytes - room) / MATRIX_ALIGNMENT * MATRIX_ALIGNMENT;
    uint8_t *place = m->slabs[slab].data + m->slabs[slab].bytes;
    lw_gpu_write(m->gpu, place, matrix->data, bytes);
    matrix->data = place;
    m->moved_bytes += bytes;
    return lw_gpu_flush(m->gpu);
}

static lw_status check(lw_backend *backend)
{
    return lw_gpu_flush(((lw_gpu_model *)backend)->gpu);
}

static void free_model(lw_backend *backend)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    for (size_t i = 0; i < m->slab_count; i++) {
        lw_gpu_release(m->gpu, m->slabs[i].data);
    }
    lw_gpu_release(m->gpu, m->scratch.data);
    lw_gpu_release(m->gpu, m->unpacked.data);
    lw_gpu_release(m->gpu, m->attention.data);
    lw_gpu_release(m->gpu, m->guiding.memory.data);
    lw_gpu_close(m->gpu);
    lw_pages_free(&m->guiding.host_memory);
    free(m->host_update);
    free(m->slabs);
    free(m);
}

static const lw_backend_ops gpu_ops = {
    .free = free_model,
    .move_matrix = move_matrix,
    .check = check,
    .create_state = lw_gpu_create_state,
    .admit_state = lw_gpu_admit_state,
    .free_state = lw_gpu_free_state,
    .reset_state = lw_gpu_reset_state,
    .copy_state = lw_gpu_copy_state,
    .place_state = lw_gpu_place_state,
    .visit_head = lw_gpu_visit_head,
    .visit_deltas = lw_gpu_visit_deltas,
    .reserve = lw_gpu_reserve,
    .widen_state = lw_gpu_widen_state,
    .wait = lw_gpu_wait,
    .settle_state = lw_gpu_settle_state,
    .enter_layer = lw_gpu_enter_layer,
    .embed = lw_gpu_embed,
    .project = lw_gpu_project,
    .rms_norm_heads = lw_gpu_rms_norm_heads,
    .attend = lw_gpu_attend,
    .blend = lw_gpu_blend,
    .gate_input = lw_gpu_gate_input,
    .gate_attended = lw_gpu_gate_attended,
    .mix = lw_gpu_mix,
    .gate = lw_gpu_gate,
    .reduce_and_add = lw_gpu_reduce_and_add,
    .clear = lw_gpu_clear_rows,
    .copy_row = lw_gpu_copy_row,
    .get_row = lw_gpu_get_row,
    .set_row = lw_gpu_set_row,
    .shortlist = lw_gpu_shortlist,
    .get_logits = lw_gpu_get_logits,
    .get_shortlist = lw_gpu_get_shortlist,
    .reserve_guide = lw_gpu_reserve_guide,
    .steer = lw_gpu_steer,
    .learn = lw_gpu_learn,
};

static lw_status start(lw_gpu_model *m, const char *device)
{
    const lw_backend_setup *setup = &m->setup;
    size_t bytes = scratch_bytes(setup->config, setup->shard);
    LW_TRY(lw_gpu_open(&m->gpu, device));
    LW_TRY(lw_gpu_require(m->gpu, setup->weights->bytes + bytes, "the model"));
    LW_TRY(lw_gpu_load(m->gpu, &lw_model_program));
    LW_TRY(lw_gpu_load(m->gpu, &lw_attention_program));
    LW_TRY(lw_gpu_grow(&m->scratch, m->gpu, bytes, "the model's working space"));
    lw_gpu_clear(m->gpu, m->scratch.data, bytes);
    carve(m, &(lw_carver){.base = m->scratch.data}, setup->config, setup->shard);
    if (setup->shard->reduce) {
        m->host_update = lw_alloc(LW_STEP_ROWS * lw_shard_row_floats(setup->config), sizeof(float));
        LW_TRY(m->host_update ? LW_OK : LW_ERROR_MEMORY);
    }
    return lw_gpu_prepare_prefill(m);
}

static lw_status create(lw_backend **out, const lw_backend_setup *setup, const char *device)
{
    *out = NULL;
    lw_gpu_model *m = lw_alloc(1, sizeof *m);
    if (!m) {
        return LW_ERROR_MEMORY;
    }
    *m =
        (lw_gpu_model){.backend = {.ops = &gpu_ops, .longest_shortlist = LW_MOST_SHORTLIST}, .setup = *setup};
    lw_status status = start(m, device);
    if (status != LW_OK) {
        free_model(&m->backend);
        return status;
    }
    *out = &m->backend;
    return LW_OK;
}

const lw_backend_kind lw_gpu_backend = {
    .create = create,
    .scratch_bytes = scratch_bytes,
    .attention_bytes = lw_gpu_attention_bytes,
    .guide_bytes = lw_gpu_guide_bytes,
};
