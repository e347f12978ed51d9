#include "model/load/weights.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "model/backend.h"
#include "model/load/fingerprint.h"
#include "model/load/repack.h"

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
    if (role == LW_ROLE_FINAL_NORM) {
        return &weights->final_norm;
    }
    return role == LW_ROLE_EMBEDDING ? &weights->embedding : &weights->head;
}

static bool is_vector(lw_role role)
{
    return lw_role_traits_of(role)->kind != LW_KIND_MATRIX;
}

typedef struct span {
    size_t first;
    size_t count;
} span;

/* The part of an axis that a shard holds. */
static span span_of(const lw_config *config, const lw_shard *shard, lw_axis axis)
{
    size_t length = lw_axis_length(config, axis);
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

/* Its tensor is NULL for a role that the model lacks, or of which the shard has no part. */
static lw_slice slice_at(const lw_model_files *files, const lw_shard *shard, size_t index)
{
    const lw_config *config = lw_model_files_config(files);
    lw_role role = role_of(config, index);
    const lw_role_traits *traits = lw_role_traits_of(role);
    span rows = span_of(config, shard, traits->rows);
    span columns = span_of(config, shard, traits->columns);
    bool interleaved = traits->rotated && lw_model_files_interleaves_pairs(files);
    bool is_held = rows.count > 0 && columns.count > 0 && (role < LW_LAYER_ROLES || !shard->lacks_ends);
    size_t layer = index / LW_LAYER_ROLES;
    const lw_tensor *tensor = is_held ? lw_model_files_tensor(files, role, layer) : NULL;
    return (lw_slice){.tensor = tensor,
                      .first_row = rows.first,
                      .rows = rows.count,
                      .first_column = columns.first,
                      .columns = columns.count,
                      .interleaved_head = interleaved ? config->head_size : 0,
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
    uint64_t of_type[LW_TYPE_COUNT] = {0};
    for (size_t i = 0; i < matrix_count(config); i++) {
        lw_role role = role_of(config, i);
        lw_slice slice = slice_at(files, shard, i);
        if (!slice.tensor) {
            continue;
        }
        lw_type type = lw_model_files_is_gguf(files) ? slice.tensor->type : converted_type(wanted, role);
        lw_matrix *matrix = matrix_at(out, config, i);
        *matrix = (lw_matrix){is_vector(role) ? LW_F32 : type, slice.rows, slice.columns, NULL};

        out->bytes += matrix_bytes(matrix, role);
        out->largest_bytes = lw_max(out->largest_bytes, matrix_bytes(matrix, role));
        out->parameters += slice.rows * slice.columns;
        of_type[matrix->type] += slice.rows * slice.columns;
        if (of_type[matrix->type] > of_type[out->commonest_type]) {
            out->commonest_type = matrix->type;
        }
    }
    if (config->tied) {
        out->head = out->embedding;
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
        lw_slice slice = slice_at(files, shard, i);
        if (!slice.tensor) {
            continue;
        }
        lw_matrix *matrix = matrix_at(weights, config, i);
        matrix->data = weights->memory.data + (move ? 0 : done);
        float offset = lw_role_traits_of(role)->kind == LW_KIND_NORM ? lw_model_files_norm_offset(files) : 0;
        uint64_t *digest = &weights->digests[role];
        LW_TRY(is_vector(role) ? lw_read_vector((float *)matrix->data, digest, &slice, offset)
                               : lw_repack(matrix, digest, &slice, pool));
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
    return LW_OK;
}

void lw_weights_free(lw_model_weights *weights)
{
    lw_pages_free(&weights->memory);
    free(weights->layers);
}
