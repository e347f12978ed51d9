#include "model/load/repack.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/convert.h"
#include "model/load/fingerprint.h"

typedef struct buffers {
    uint8_t *stored;    /* the rows of the file that one panel needs */
    float *floats;      /* one row */
    uint8_t *converted; /* a panel's rows */
    uint8_t *zeros;     /* one row of padding */
} buffers;

typedef struct repack_job {
    const lw_matrix *matrix;
    const lw_slice *slice;
    uint8_t *scratch;
    size_t worker_bytes;
    _Atomic uint64_t digest;
    _Atomic lw_status status;
    char message[LW_ERROR_BYTES]; /* of the first failure, which may be on any thread */
} repack_job;

static buffers carve_buffers(lw_carver *scratch, const lw_matrix *matrix, const lw_slice *slice)
{
    size_t row_bytes = lw_row_bytes(matrix->type, matrix->columns);
    buffers b;
    b.stored = lw_carve(scratch, LW_PANEL + 2 * slice->interleaved_head,
                        lw_row_bytes(slice->tensor->type, slice->tensor->columns));
    b.floats = lw_carve(scratch, lw_round_up(matrix->columns, LW_GROUP), sizeof(float));
    b.converted = lw_carve(scratch, LW_PANEL, row_bytes);
    b.zeros = lw_carve(scratch, 1, row_bytes);
    return b;
}

/* Where an output lies in the file, counted from the start of a head. */
static size_t stored_place(const lw_slice *slice, size_t output)
{
    size_t head = slice->interleaved_head;
    if (head == 0) {
        return output;
    }
    size_t within = output % head;
    return output - within + (within < head / 2 ? 2 * within : 2 * within - head + 1);
}

static size_t stored_row(const lw_slice *slice, size_t row)
{
    return slice->first_row + stored_place(slice, row);
}

static lw_status refuse_row(const lw_matrix *matrix, const lw_tensor *tensor, size_t row, const void *stored)
{
    if (lw_row_is_finite(stored, tensor->type, matrix->columns)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: row %zu of %s has a weight that is too large for %s",
                       tensor->file->path, row, tensor->name, lw_traits(matrix->type).name);
    }
    return LW_FAIL(LW_ERROR_FORMAT, "%s: row %zu of %s has a weight that is not finite", tensor->file->path,
                   row, tensor->name);
}

static lw_status repack_panel(const lw_matrix *matrix, uint64_t *digest, const lw_slice *slice, size_t panel,
                              const buffers *b)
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
            lw_row_to_floats(b->floats, stored, tensor->type, matrix->columns);
            lw_row_from_floats(converted, matrix->type, b->floats, matrix->columns);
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

lw_status lw_repack(const lw_matrix *matrix, uint64_t *digest, const lw_slice *slice, lw_thread_pool *pool)
{
    const lw_tensor *tensor = slice->tensor;
    lw_type_traits traits = lw_traits(tensor->type);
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

lw_status lw_read_vector(float *out, uint64_t *digest, const lw_slice *slice, float offset)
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
