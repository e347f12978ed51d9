/* Describes the weights, and reads them from their files into the layout of the kernels. */
#include "model/load/weights.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread_pool.h"
#include "formats/tensors.h"
#include "kernels/convert.h"
#include "kernels/matrix.h"
#include "kernels/widen.h"
#include "model/backend.h"
#include "model/load/fingerprint.h"

typedef struct tensor_slice {
    const lw_tensor *tensor;
    size_t first_row;
    size_t rows;
    size_t first_column;
    size_t columns;
    /* If not 0, the file orders the items of each head of this size in its own way: with the RoPE pairs side
     * by side, or with the items that RoPE leaves still at the end. */
    size_t reordered_head;
    size_t still_items;
    size_t head_size;
    size_t head_step; /* as in lw_role_place */
    uint64_t seed;    /* from lw_fingerprint_seed() */
} tensor_slice;

typedef struct buffers {
    uint8_t *stored;    /* the rows of the file that one panel needs */
    float *floats;      /* one row */
    uint8_t *converted; /* a panel's rows */
    uint8_t *zeros;     /* one row of padding */
} buffers;

typedef struct repack_job {
    const lw_matrix *matrix;
    const tensor_slice *slice;
    uint8_t *scratch;
    size_t worker_bytes;
    _Atomic uint64_t digest;
    _Atomic lw_status status;
    char message[LW_ERROR_BYTES]; /* of the first failure, which may be on any thread */
} repack_job;

static buffers carve_buffers(lw_carver *scratch, const lw_matrix *matrix, const tensor_slice *slice)
{
    size_t row_bytes = lw_row_bytes(matrix->type, matrix->columns);
    buffers b;
    size_t rows = LW_PANEL + 2 * slice->reordered_head;
    b.stored =
        lw_carve(scratch, slice->head_step ? (LW_PANEL / slice->head_size + 2) * slice->head_step : rows,
                 lw_row_bytes(slice->tensor->type, slice->tensor->columns));
    b.floats = lw_carve(scratch, lw_round_up(matrix->columns, LW_GROUP), sizeof(float));
    b.converted = lw_carve(scratch, LW_PANEL, row_bytes);
    b.zeros = lw_carve(scratch, 1, row_bytes);
    return b;
}

/* Where an output lies in the file, counted from the start of a head. */
static size_t stored_place(const tensor_slice *slice, size_t output)
{
    size_t head = slice->reordered_head;
    if (head == 0) {
        return output;
    }
    size_t first = output - output % head;
    size_t pair = output % (head / 2);
    size_t side = output % head / (head / 2);
    if (slice->still_items == 0) {
        return first + 2 * pair + side;
    }
    size_t turning = (head - slice->still_items) / 2;
    return first + (pair < turning ? side * turning + pair : (side ? head / 2 : turning) + pair);
}

static size_t stored_row(const tensor_slice *slice, size_t row)
{
    size_t between = slice->head_step ? row / slice->head_size * (slice->head_step - slice->head_size) : 0;
    return slice->first_row + between + stored_place(slice, row);
}

static lw_status refuse_row(const lw_matrix *matrix, const lw_tensor *tensor, size_t row, const void *stored)
{
    if (!lw_is_quantised(tensor->type) && lw_row_is_finite(stored, tensor->type, matrix->columns)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: row %zu of %s has a weight that is too large for %s",
                       tensor->file->path, row, tensor->name, lw_traits(matrix->type).name);
    }
    return LW_FAIL(LW_ERROR_FORMAT, "%s: row %zu of %s has a weight that is not finite", tensor->file->path,
                   row, tensor->name);
}

static lw_status repack_panel(const lw_matrix *matrix, uint64_t *digest, const tensor_slice *slice,
                              size_t panel, const buffers *b)
{
    size_t first = panel * LW_PANEL;
    size_t count = lw_min(LW_PANEL, matrix->rows - first);
    size_t lowest = SIZE_MAX;
    size_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = lw_min(lowest, stored_row(slice, first + i));
        highest = lw_max(highest, stored_row(slice, first + i));
    }
    const lw_tensor *tensor = slice->tensor;
    size_t stride = lw_row_bytes(tensor->type, tensor->columns);
    LW_TRY(lw_file_read(b->stored, tensor->file, tensor->offset + lowest * stride,
                        (highest - lowest + 1) * stride));

    const uint8_t *rows[LW_PANEL];
    for (size_t i = 0; i < LW_PANEL; i++) {
        rows[i] = b->zeros;
    }
    for (size_t i = 0; i < count; i++) {
        size_t row = stored_row(slice, first + i);
        const uint8_t *whole = b->stored + (row - lowest) * stride;
        *digest += lw_fingerprint_row(whole, stride, slice->seed, row);
        const uint8_t *stored = whole + lw_row_bytes(tensor->type, slice->first_column);
        rows[i] = stored;
        if (tensor->type != matrix->type) {
            uint8_t *converted = b->converted + i * lw_row_bytes(matrix->type, matrix->columns);
            if (matrix->type == LW_WIDE_IQ) {
                lw_widen_row(converted, stored, tensor->type, matrix->columns);
            } else {
                lw_row_to_floats(b->floats, stored, tensor->type, matrix->columns);
                lw_row_from_floats(converted, matrix->type, b->floats, matrix->columns);
            }
            rows[i] = converted;
        }
        if (!lw_row_is_finite(rows[i], matrix->type, matrix->columns)) {
            return refuse_row(matrix, tensor, row, stored);
        }
    }
    lw_matrix_set_panel(matrix, panel, rows);
    return LW_OK;
}

static void repack_panels(void *context, size_t begin, size_t end, size_t worker)
{
    repack_job *j = context;
    lw_carver scratch = {.base = j->scratch + worker * j->worker_bytes};
    buffers b = carve_buffers(&scratch, j->matrix, j->slice);
    uint64_t digest = 0;
    for (size_t panel = begin; panel < end && atomic_load(&j->status) == LW_OK; panel++) {
        lw_status status = repack_panel(j->matrix, &digest, j->slice, panel, &b);
        lw_status none = LW_OK;
        if (status != LW_OK && atomic_compare_exchange_strong(&j->status, &none, status)) {
            (void)snprintf(j->message, sizeof j->message, "%s", lw_last_error());
        }
    }
    atomic_fetch_add(&j->digest, digest);
}

/* From a tensor in a file to a matrix of the slice's shape, whose type holds the tensor's, or is any that
 * floats convert to. Adds lw_fingerprint_row() of each of the slice's rows to `digest`: of the whole row as
 * it is stored, whichever columns the slice has. */
static lw_status repack(const lw_matrix *matrix, uint64_t *digest, const tensor_slice *slice,
                        lw_thread_pool *pool)
{
    const lw_tensor *tensor = slice->tensor;
    lw_type_traits traits = lw_traits(tensor->type);
    if (lw_is_quantised(tensor->type) && !lw_is_quantised(matrix->type)) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: %s is %s, but a filter must be of a float type",
                       tensor->file->path, tensor->name, traits.name);
    }
    if (slice->first_column % traits.block_length != 0 || slice->columns % traits.block_length != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s: %s is %s, which splits only at multiples of %zu columns",
                       tensor->file->path, tensor->name, traits.name, traits.block_length);
    }

    lw_carver measure = {0};
    (void)carve_buffers(&measure, matrix, slice);
    repack_job j = {.matrix = matrix, .slice = slice, .worker_bytes = measure.used, .status = LW_OK};
    j.scratch = lw_alloc(lw_thread_pool_threads(pool), j.worker_bytes);
    if (!j.scratch) {
        return LW_ERROR_MEMORY;
    }
    lw_thread_pool_run(pool, lw_panel_count(matrix), 1, repack_panels, &j);
    free(j.scratch);
    *digest += atomic_load(&j.digest);
    lw_status status = atomic_load(&j.status);
    return status == LW_OK ? LW_OK : LW_FAIL(status, "%s", j.message);
}

/* The same for a tensor of one row: the slice's columns, each plus `offset`. */
static lw_status read_vector(float *out, uint64_t *digest, const tensor_slice *slice, float offset)
{
    const lw_tensor *tensor = slice->tensor;
    if (lw_is_quantised(tensor->type)) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: %s is %s, but a norm or bias must be of a float type",
                       tensor->file->path, tensor->name, lw_traits(tensor->type).name);
    }
    void *stored = lw_alloc(lw_tensor_bytes(tensor), 1);
    if (!stored) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_file_read(stored, tensor->file, tensor->offset, lw_tensor_bytes(tensor));
    if (status == LW_OK && !lw_row_is_finite(stored, tensor->type, tensor->columns)) {
        status = LW_FAIL(LW_ERROR_FORMAT, "%s: %s has a weight that is not finite", tensor->file->path,
                         tensor->name);
    }
    *digest += lw_fingerprint_row(stored, lw_tensor_bytes(tensor), slice->seed, 0);
    for (size_t i = 0; status == LW_OK && i < slice->columns; i++) {
        out[i] = lw_float_at(stored, tensor->type, slice->first_column + stored_place(slice, i)) + offset;
    }
    free(stored);
    return status;
}

static void divide_vector(const lw_matrix *vector, float divisor)
{
    float *items = (float *)vector->data;
    for (size_t i = 0; i < vector->columns; i++) {
        items[i] /= divisor;
    }
}

/* A folder has the logarithms of minus the rates. One above 0 would make a state grow without bound. */
static lw_status settle_rates(const lw_matrix *vector, const lw_tensor *tensor, bool are_logarithms)
{
    float *rates = (float *)vector->data;
    for (size_t i = 0; i < vector->columns; i++) {
        rates[i] = are_logarithms ? -expf(rates[i]) : rates[i];
        if (rates[i] > 0 || !isfinite(rates[i])) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: %s has a rate of decay of %g", tensor->file->path,
                           tensor->name, (double)rates[i]);
        }
    }
    return LW_OK;
}

/* The matrices are numbered: those of each layer in turn, then the embedding, final norm and untied head. */
static size_t matrix_count(const lw_config *config)
{
    return config->layers * LW_LAYER_ROLES + (config->tied ? LW_ROLE_HEAD : LW_ROLES) - LW_LAYER_ROLES;
}

static lw_role role_of(const lw_config *config, size_t index)
{
    size_t in_layers = config->layers * LW_LAYER_ROLES;
    return (lw_role)(index < in_layers ? index % LW_LAYER_ROLES : LW_LAYER_ROLES + index - in_layers);
}

static lw_matrix *matrix_at(lw_model_weights *weights, const lw_config *config, size_t index)
{
    lw_role role = role_of(config, index);
    if (role < LW_LAYER_ROLES) {
        return &weights->layers[index / LW_LAYER_ROLES].of[role];
    }
    lw_matrix *const others[LW_ROLES] = {[LW_ROLE_EMBEDDING] = &weights->embedding,
                                         [LW_ROLE_FINAL_NORM] = &weights->final_norm,
                                         [LW_ROLE_INPUT_PROJECTION] = &weights->input_projection,
                                         [LW_ROLE_INPUT_NORM] = &weights->input_norm,
                                         [LW_ROLE_HEAD] = &weights->head};
    return others[role];
}

static bool is_vector(lw_role role)
{
    return lw_role_traits_of(role)->rows == LW_AXIS_ONE;
}

typedef struct span {
    size_t first;
    size_t count;
} span;

/* The part of an axis that a shard holds. */
static span span_of(const lw_config *config, const lw_shard *shard, lw_axis axis, size_t layer)
{
    size_t length = lw_axis_length(config, axis, layer);
    if (lw_shard_is_whole(shard, config)) {
        return (span){0, length};
    }
    if (axis == LW_AXIS_QUERIES || axis == LW_AXIS_KEYS) {
        size_t each = length / config->kv_heads;
        return (span){shard->first_kv_head * each, shard->kv_heads * each};
    }
    return axis == LW_AXIS_FEED_FORWARD ? (span){shard->first_column, shard->columns} : (span){0, length};
}

bool lw_weights_divides_rows(lw_role role)
{
    lw_axis rows = lw_role_traits_of(role)->rows;
    return rows == LW_AXIS_QUERIES || rows == LW_AXIS_KEYS || rows == LW_AXIS_FEED_FORWARD;
}

/* Its tensor is NULL for a role that the model lacks, of which the shard has no part, or that
 * stays in its file. */
static tensor_slice slice_at(const lw_model_files *files, const lw_shard *shard, size_t index)
{
    const lw_config *config = lw_model_files_config(files);
    lw_role role = role_of(config, index);
    const lw_role_traits *traits = lw_role_traits_of(role);
    size_t layer = role < LW_LAYER_ROLES ? index / LW_LAYER_ROLES : 0;
    span rows = span_of(config, shard, traits->rows, layer);
    span columns = span_of(config, shard, traits->columns, layer);
    bool reordered = traits->rotated && (lw_model_files_interleaves_pairs(files) || config->still_items > 0);
    bool is_held = rows.count > 0 && columns.count > 0 && (role < LW_LAYER_ROLES || !shard->lacks_ends);
    const lw_tensor *tensor =
        is_held && role != LW_ROLE_INPUT_TABLE ? lw_model_files_tensor(files, role, layer) : NULL;
    return (tensor_slice){.tensor = tensor,
                          .first_row = lw_role_place_in(config, role, layer).first_row + rows.first,
                          .rows = rows.count,
                          .first_column = columns.first,
                          .columns = columns.count,
                          .reordered_head = reordered ? config->head_size : 0,
                          .still_items = config->still_items,
                          .head_size = config->head_size,
                          .head_step = lw_role_place_in(config, role, layer).head_step,
                          .seed = tensor ? lw_fingerprint_seed(role, layer, tensor->type) : 0};
}

static size_t matrix_bytes(const lw_matrix *matrix, lw_role role)
{
    size_t bytes = is_vector(role) ? lw_round_up(matrix->columns, LW_PANEL) * sizeof(float)
                                   : lw_panel_count(matrix) * lw_panel_bytes(matrix);
    return lw_round_up(bytes, LW_CACHE_LINE);
}

/* The output head suffers most from 4 bits, and a tied one is the embedding too, so those two keep 8. */
static lw_type converted_type(lw_weights wanted, lw_role role)
{
    static const lw_type types[] = {[LW_WEIGHTS_Q8_0] = LW_Q8_0,
                                    [LW_WEIGHTS_F32] = LW_F32,
                                    [LW_WEIGHTS_BF16] = LW_BF16,
                                    [LW_WEIGHTS_Q4_0] = LW_Q4_0};
    return wanted == LW_WEIGHTS_Q4_0 && role >= LW_LAYER_ROLES ? LW_Q8_0 : types[wanted];
}

lw_status lw_weights_describe(lw_model_weights *out, const lw_model_files *files, const lw_shard *shard,
                              lw_weights wanted, bool with_coarse_head)
{
    const lw_config *config = lw_model_files_config(files);
    *out = (lw_model_weights){.layers = lw_alloc(config->layers, sizeof(lw_layer_weights))};
    if (!out->layers) {
        return LW_ERROR_MEMORY;
    }
    uint64_t of_type[LW_STORED_TYPE_COUNT] = {0};
    for (size_t i = 0; i < matrix_count(config); i++) {
        lw_role role = role_of(config, i);
        tensor_slice slice = slice_at(files, shard, i);
        if (!slice.tensor) {
            continue;
        }
        lw_type type = lw_model_files_is_gguf(files) ? slice.tensor->type : converted_type(wanted, role);
        type = lw_role_traits_of(role)->kind == LW_KIND_MATRIX ? type : LW_F32;
        lw_matrix *matrix = matrix_at(out, config, i);
        *matrix = (lw_matrix){lw_held_as(type), slice.rows, slice.columns, NULL};

        out->bytes += matrix_bytes(matrix, role);
        out->largest_bytes = lw_max(out->largest_bytes, matrix_bytes(matrix, role));
        out->parameters += slice.rows * slice.columns;
        out->widening_bytes +=
            slice.rows * (lw_row_bytes(matrix->type, slice.columns) - lw_row_bytes(type, slice.columns));
        of_type[type] += slice.rows * slice.columns;
        if (of_type[type] > of_type[out->commonest_type]) {
            out->commonest_type = type;
        }
    }
    if (config->tied) {
        out->head = out->embedding;
    }
    const lw_tensor *table = lw_model_files_tensor(files, LW_ROLE_INPUT_TABLE, 0);
    if (table) {
        out->parameters += table->rows * table->columns;
        out->bytes += lw_row_table_bytes(table->type, table->columns);
    }
    size_t unread = config->tied ? 0 : matrix_bytes(&out->embedding, LW_ROLE_EMBEDDING);
    if (with_coarse_head && !shard->lacks_ends && lw_coarse_head_pays(&out->head, out->bytes - unread)) {
        lw_carver measure = {0};
        lw_coarse_head_carve(&out->coarse_head, &measure, &out->head);
        out->bytes += measure.used;
    }
    return LW_OK;
}

lw_status lw_weights_read(lw_model_weights *weights, const lw_model_files *files, const lw_shard *shard,
                          lw_thread_pool *pool, lw_backend *backend, const lw_model_options *options)
{
    const lw_config *config = lw_model_files_config(files);
    lw_matrix_mover move = backend->ops->move_matrix;
    LW_TRY(lw_pages_alloc(&weights->memory, move ? weights->largest_bytes : weights->bytes,
                          "the model's weights"));

    lw_carver memory = {.base = weights->memory.data};
    if (weights->coarse_head.matrix.rows > 0) {
        lw_coarse_head_carve(&weights->coarse_head, &memory, &weights->head);
    }
    size_t done = memory.used;
    for (size_t i = 0; i < matrix_count(config); i++) {
        lw_role role = role_of(config, i);
        tensor_slice slice = slice_at(files, shard, i);
        if (!slice.tensor) {
            continue;
        }
        lw_matrix *matrix = matrix_at(weights, config, i);
        matrix->data = weights->memory.data + (move ? 0 : done);
        float offset = lw_role_traits_of(role)->kind == LW_KIND_NORM ? lw_model_files_norm_offset(files) : 0;
        uint64_t *digest = &weights->digests[role];
        LW_TRY(is_vector(role) ? read_vector((float *)matrix->data, digest, &slice, offset)
                               : repack(matrix, digest, &slice, pool));
        if (role == LW_ROLE_LAYER_SCALE) {
            weights->layers[i / LW_LAYER_ROLES].scale = *(const float *)matrix->data;
        }
        if (role == LW_ROLE_DELTA_RATE) {
            LW_TRY(settle_rates(matrix, slice.tensor, !lw_model_files_is_gguf(files)));
        }
        if (role == LW_ROLE_FINAL_NORM && config->logit_divisor > 0) {
            divide_vector(matrix, config->logit_divisor);
        }
        size_t bytes = matrix_bytes(matrix, role);
        if (move) {
            LW_TRY(move(backend, matrix, bytes));
            memset(weights->memory.data, 0, bytes); /* for the next one's padding */
        }
        done += bytes;
        if (options->on_progress && !options->on_progress(options->user, done, weights->bytes)) {
            return LW_FAIL(LW_CANCELLED, "loading was cancelled");
        }
    }
    if (config->tied) {
        weights->head = weights->embedding;
    }
    if (move) {
        lw_pages_free(&weights->memory);
    }
    if (weights->coarse_head.matrix.data) {
        lw_coarse_head_fill(&weights->coarse_head, &weights->head, pool);
    }
    const lw_tensor *table = lw_model_files_tensor(files, LW_ROLE_INPUT_TABLE, 0);
    return table ? lw_row_table_open(&weights->input_table, table->file->path, table->offset, table->type,
                                     table->columns)
                 : LW_OK;
}

void lw_weights_free(lw_model_weights *weights)
{
    lw_row_table_close(&weights->input_table);
    lw_pages_free(&weights->memory);
    free(weights->layers);
}
