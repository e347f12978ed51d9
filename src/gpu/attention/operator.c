/* The host fetches each head's header and ledgers, and checks them as it would its own. A kernel trusts
 * nothing else in a state: plans are made in the same call that uses them. */
#include "gpu/attention/operator.h"

#include <stdlib.h>

#include "attention/flat_state.h"
#include "base/error.h"
#include "gpu/attention/wave.h"

enum {
    ALIGNMENT = 16,
    MOST_PLACES = 4 * LW_BLOCK, /* in one note */
    RECORD_BYTES = LW_CACHE_LINE
};

static const lw_gpu_kernel stage_in = LW_GPU_KERNEL(lw_attention_program, stage_in, lw_stage_arguments);
static const lw_gpu_kernel stage_out = LW_GPU_KERNEL(lw_attention_program, stage_out, lw_stage_arguments);
static const lw_gpu_kernel collect = LW_GPU_KERNEL(lw_attention_program, collect, lw_collect_arguments);
static const lw_gpu_kernel stamp = LW_GPU_KERNEL(lw_attention_program, stamp, lw_collect_arguments);

typedef struct gpu_wave_job {
    lw_gpu *gpu;
    const lw_wave_attention *call;
    lw_rope rope;
    lw_wave_shape shape;

    /* On the host. */
    lw_wave *layers;
    uint8_t *records; /* the start of each head, then that of each of its blocks */
    uint8_t *mask;

    /* On the device. */
    lw_gpu_rope *device_rope;
    uint8_t *device_records;
    uint32_t *refusal;
    float *out;
    float *q;
    float *k;
    float *v;
    uint8_t *scratch;
} gpu_wave_job;

/* One sequence, and the place in it. */
typedef struct gpu_sequence {
    size_t index;
    lw_view state;
    size_t stride; /* of the state's heads */
    lw_flat_state_header header;
    size_t next;
} gpu_sequence;

static size_t tokens_of(const gpu_wave_job *j)
{
    return lw_view_size(j->call->q, 2);
}

static size_t row_length(const gpu_wave_job *j, size_t group)
{
    return lw_round_up(j->shape.heads * group * j->rope.head_size, LW_GROUP);
}

static size_t record_bytes(const gpu_wave_job *j)
{
    return j->shape.heads * (1 + j->shape.layers) * RECORD_BYTES;
}

/* The bytes from one end of a sequence's mask to the other. */
static size_t mask_span(const gpu_wave_job *j)
{
    const lw_view *mask = j->call->mask;
    return mask && tokens_of(j) > 0 ? (tokens_of(j) - 1) * (size_t)labs(mask->strides[mask->rank - 1]) + 1
                                    : 0;
}

static void carve_host(gpu_wave_job *j, lw_carver *memory)
{
    j->layers = lw_carve(memory, j->shape.layers, sizeof(lw_wave));
    j->records = lw_carve(memory, record_bytes(j), 1);
    j->mask = lw_carve(memory, mask_span(j), 1);
}

static void carve_device(gpu_wave_job *j, lw_carver *memory)
{
    size_t tokens = lw_min(tokens_of(j), LW_BLOCK);
    j->device_rope = lw_carve(memory, 1, sizeof(lw_gpu_rope));
    j->device_records = lw_carve(memory, record_bytes(j), 1);
    j->refusal = lw_carve(memory, 1, sizeof(uint32_t));
    j->out = lw_carve(memory, tokens * row_length(j, j->shape.group), sizeof(float));
    j->q = lw_carve(memory, tokens * row_length(j, j->shape.group), sizeof(float));
    j->k = lw_carve(memory, tokens * row_length(j, 1), sizeof(float));
    j->v = lw_carve(memory, tokens * row_length(j, 1), sizeof(float));
    j->scratch =
        lw_carve(memory, lw_max(lw_gpu_read_bytes(&j->shape, tokens), lw_gpu_settle_bytes(&j->shape)), 1);
}

static void move_records(const gpu_wave_job *j, const lw_gpu_kernel *kernel, lw_collect_arguments arguments,
                         const lw_flat_state_header *note)
{
    size_t groups = lw_ceil_div((size_t)arguments.count * arguments.words, LW_GPU_THREADS);
    lw_gpu_run(j->gpu,
               &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, &arguments, note, note ? sizeof *note : 0});
}

/* Makes the sequence's next state equal to its state, to be advanced in place. */
static lw_status begin_state(gpu_sequence *s, const gpu_wave_job *j)
{
    s->state = lw_view_part(j->call->next_state, 2, s->index);
    LW_TRY(lw_wave_state_stride(&s->stride, &s->state, ALIGNMENT));
    for (size_t head = 0; head < j->shape.heads; head++) {
        void *to = lw_view_row(&s->state, head).data;
        const void *from =
            j->call->state ? lw_view_row(j->call->state, s->index * j->shape.heads + head).data : NULL;
        if (!from) {
            lw_gpu_clear(j->gpu, to, s->state.shape[1]);
        } else if (from != to) {
            lw_gpu_copy(j->gpu, to, from, s->state.shape[1]);
        }
    }
    return LW_OK;
}

static lw_status open_state(gpu_sequence *s, const gpu_wave_job *j)
{
    size_t heads = j->shape.heads;
    size_t layers = j->shape.layers;
    uint8_t *start = s->state.data;
    lw_wave_init_by_head(j->layers, &j->shape, start + LW_CACHE_LINE, s->stride);
    size_t block_bytes = (size_t)(j->layers->arenas - j->layers->blocks) / layers;
    const uint32_t words = RECORD_BYTES / sizeof(uint32_t);
    uint32_t *out = (uint32_t *)j->device_records;
    move_records(j, &collect,
                 (lw_collect_arguments){out, start, 0, words, {s->stride, 0}, (uint32_t)heads, 1}, NULL);
    move_records(j, &collect,
                 (lw_collect_arguments){out + heads * words,
                                        j->layers->blocks,
                                        0,
                                        words,
                                        {block_bytes, s->stride},
                                        (uint32_t)(layers * heads),
                                        (uint32_t)heads},
                 NULL);
    LW_TRY(lw_gpu_read(j->gpu, j->records, j->device_records, record_bytes(j)));

    /* For the check, the layers have blocks that are just their ledgers. */
    for (size_t layer = 0; layer < layers; layer++) {
        j->layers[layer].blocks = j->records + (1 + layer) * heads * RECORD_BYTES;
        j->layers[layer].block_bytes = RECORD_BYTES;
    }
    LW_TRY(lw_flat_state_check(&(lw_flat_state){&j->shape, j->records, RECORD_BYTES, j->layers},
                               j->call->layer));
    memcpy(&s->header, j->records, sizeof s->header);
    lw_wave_init_by_head(j->layers, &j->shape, start + LW_CACHE_LINE, s->stride);
    return LW_OK;
}

static lw_status fetch_mask(lw_row *out, const gpu_wave_job *j, size_t index)
{
    *out = (lw_row){0};
    size_t span = mask_span(j);
    if (span == 0) {
        return LW_OK;
    }
    lw_row mask = lw_view_row(j->call->mask, index);
    size_t first = mask.stride < 0 ? span - 1 : 0;
    *out = (lw_row){j->mask + first, mask.item, mask.stride};
    return lw_gpu_read(j->gpu, j->mask, (uint8_t *)mask.data - first, span);
}

typedef struct places {
    uint32_t of[MOST_PLACES];
    size_t count;
} places;

static void stage(const gpu_wave_job *j, const lw_gpu_kernel *kernel, const lw_view *array, size_t index,
                  float *rows, const places *p)
{
    static const lw_type types[] = {[LW_ITEM_F32] = LW_F32, [LW_ITEM_F16] = LW_F16, [LW_ITEM_BF16] = LW_BF16};
    lw_view part = lw_view_part(array, 3, index);
    lw_stage_arguments arguments = {.array = part.data,
                                    .type = types[part.item],
                                    .strides = {part.strides[0], part.strides[1], part.strides[2]},
                                    .count = (uint32_t)p->count,
                                    .heads = (uint32_t)part.shape[0],
                                    .size = (uint32_t)part.shape[2],
                                    .stride = (uint32_t)row_length(j, part.shape[0] / j->shape.heads)};
    arguments.rows = rows;
    size_t groups = lw_ceil_div(p->count * part.shape[0] * part.shape[2], LW_GPU_THREADS);
    lw_gpu_run(j->gpu,
               &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, &arguments, p->of, p->count * sizeof *p->of});
}

/* Picks up to `room` tokens, and gives zeros to those that do not count. */
static void pick(places *picked, gpu_sequence *s, const gpu_wave_job *j, lw_row mask, size_t room)
{
    places passed = {.count = 0};
    picked->count = 0;
    for (; s->next < tokens_of(j) && (picked->count < room || !lw_wave_counts(mask, s->next)); s->next++) {
        if (lw_wave_counts(mask, s->next)) {
            picked->of[picked->count++] = (uint32_t)s->next;
        } else {
            passed.of[passed.count++] = ~(uint32_t)s->next;
        }
        if (passed.count == MOST_PLACES) {
            stage(j, &stage_out, j->call->out, s->index, j->out, &passed);
            passed.count = 0;
        }
    }
    stage(j, &stage_out, j->call->out, s->index, j->out, &passed);
}

static void attend(const gpu_wave_job *j, const gpu_sequence *s, const places *picked)
{
    const lw_wave_attention *call = j->call;
    stage(j, &stage_in, call->q, s->index, j->q, picked);
    stage(j, &stage_in, call->k, s->index, j->k, picked);
    stage(j, &stage_in, call->v, s->index, j->v, picked);
    lw_wave_place(j->layers, j->shape.layers, s->header.seen);
    lw_gpu_reading reading = {
        call->layer,
        {j->out, j->q, row_length(j, j->shape.group), j->k, j->v, row_length(j, 1), .count = picked->count},
        .refusal = j->refusal};
    lw_gpu_wave_read(&(lw_gpu_wave){j->gpu, j->layers, j->device_rope}, &reading, j->scratch);
    stage(j, &stage_out, call->out, s->index, j->out, picked);
}

static lw_status read_block(const gpu_wave_job *j, gpu_sequence *s, lw_row mask)
{
    size_t room = lw_wave_room(s->header.seen);
    places picked;
    pick(&picked, s, j, mask, room);
    LW_TRY(lw_wave_check_rest(&j->shape, tokens_of(j) - s->next, room));
    lw_flat_state_header next = s->header;
    LW_TRY(lw_flat_state_advance(&next, &j->shape, picked.count));
    if (picked.count > 0) {
        attend(j, s, &picked);
    }
    if (lw_flat_state_ends_block(j->layers, &s->header, &next)) {
        lw_gpu_wave_settle(&(lw_gpu_wave){j->gpu, j->layers, j->device_rope}, j->scratch);
    }
    s->header = next;
    return LW_OK;
}

static lw_status read_sequence(const gpu_wave_job *j, size_t index)
{
    gpu_sequence s = {.index = index};
    lw_row mask;
    LW_TRY(begin_state(&s, j));
    LW_TRY(open_state(&s, j));
    LW_TRY(fetch_mask(&mask, j, index));
    do {
        LW_TRY(read_block(j, &s, mask));
    } while (s.next < tokens_of(j));
    const uint32_t words = sizeof s.header / sizeof(uint32_t);
    move_records(
        j, &stamp,
        (lw_collect_arguments){NULL, s.state.data, 0, words, {s.stride, 0}, (uint32_t)j->shape.heads, 1},
        &s.header);
    return LW_OK;
}

static lw_status read_sequences(const gpu_wave_job *j)
{
    lw_gpu_write_rope(j->gpu, j->device_rope, &j->rope);
    lw_gpu_clear(j->gpu, j->refusal, sizeof *j->refusal);
    for (size_t index = 0; index < lw_view_count(j->call->q, 3); index++) {
        LW_TRY(read_sequence(j, index));
    }
    uint32_t refusal = 0;
    LW_TRY(lw_gpu_read(j->gpu, &refusal, j->refusal, sizeof refusal));
    return refusal ? lw_wave_refuse() : LW_OK;
}

lw_status lw_gpu_wave_attention_apply(lw_gpu *gpu, const lw_wave_attention *call)
{
    gpu_wave_job j = {.gpu = gpu, .call = call};
    LW_TRY(lw_wave_attention_describe(&j.shape, &j.rope, call));
    if (tokens_of(&j) > INT32_MAX) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "q has %zu tokens, where a device takes %d", tokens_of(&j),
                       INT32_MAX);
    }
    LW_TRY(lw_gpu_reserve_notes(gpu));
    lw_carver on_host = {0};
    lw_carver on_device = {0};
    carve_host(&j, &on_host);
    carve_device(&j, &on_device);

    uint8_t *memory = NULL;
    LW_TRY(lw_gpu_allocate(&memory, gpu, on_device.used, "attention's working space"));
    uint8_t *own = lw_alloc(on_host.used, 1);
    lw_status status = LW_ERROR_MEMORY;
    if (own) {
        carve_host(&j, &(lw_carver){.base = own});
        carve_device(&j, &(lw_carver){.base = memory});
        status = read_sequences(&j);
    }
    free(own);
    lw_gpu_release(gpu, memory);
    return status;
}
