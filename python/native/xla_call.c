#include "xla_call.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    MAX_ARRAYS = 16
};

struct lw_xla_call {
    const xla_frame *frame;
    lw_gpu *gpu;
    size_t count;
    lw_view views[MAX_ARRAYS]; /* the inputs, then the outputs */
    size_t steps[MAX_ARRAYS];  /* bytes from one turn of the loop to the next */
};

static const struct {
    xla_type type;
    lw_item item;
    size_t bytes;
} types[] = {
    {XLA_F32, LW_ITEM_F32, 4}, {XLA_F16, LW_ITEM_F16, 2},   {XLA_BF16, LW_ITEM_BF16, 2},
    {XLA_F64, LW_ITEM_F64, 8}, {XLA_PRED, LW_ITEM_BOOL, 1}, {XLA_U8, LW_ITEM_U8, 1},
    {XLA_S32, LW_ITEM_I32, 4}, {XLA_S64, LW_ITEM_I64, 8},
};

double lw_xla_setting(const lw_xla_call *call, const char *name)
{
    const xla_attributes *attributes = &call->frame->attributes;
    for (int64_t i = 0; i < attributes->count; i++) {
        const xla_string *key = attributes->names[i];
        const xla_scalar *scalar = attributes->values[i];
        if (key->length == strlen(name) && memcmp(key->bytes, name, key->length) == 0 &&
            attributes->kinds[i] == XLA_SCALAR && scalar->type == XLA_F64) {
            return *(const double *)scalar->value;
        }
    }
    return NAN;
}

lw_gpu *lw_xla_gpu(const lw_xla_call *call)
{
    return call->gpu;
}

/* The setting under an array's name is its place. */
const lw_view *lw_xla_array(const lw_xla_call *call, const char *name)
{
    double place = lw_xla_setting(call, name);
    return place >= 0 && place < (double)call->count ? &call->views[(size_t)place] : NULL;
}

/* Adds the buffer's first part, and gives the number of parts. */
static lw_status add_view(size_t *turns, lw_xla_call *call, const xla_buffer *buffer, size_t loops)
{
    size_t type = 0;
    while (type < LW_COUNT(types) && types[type].type != buffer->type) {
        type++;
    }
    size_t rank = (size_t)buffer->rank;
    if (type == LW_COUNT(types) || rank < loops || rank - loops > LW_MAX_RANK || call->count == MAX_ARRAYS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "array %zu has an unknown type, or more than %d axes", call->count,
                       LW_MAX_RANK);
    }

    lw_view view = {.data = buffer->data, .item = types[type].item, .rank = rank - loops};
    size_t items = 1;
    for (size_t axis = view.rank; axis-- > 0;) {
        view.shape[axis] = (size_t)buffer->shape[loops + axis];
        view.strides[axis] = (ptrdiff_t)items;
        items *= view.shape[axis];
    }
    call->steps[call->count] = items * types[type].bytes;
    call->views[call->count++] = view;

    *turns = 1;
    for (size_t axis = 0; axis < loops; axis++) {
        *turns *= (size_t)buffer->shape[axis];
    }
    return LW_OK;
}

static lw_status run_loop(const xla_frame *frame, lw_gpu *gpu, lw_status (*run)(const lw_xla_call *call))
{
    lw_xla_call call = {.frame = frame, .gpu = gpu};
    size_t loops = (size_t)lw_xla_setting(&call, "loops");
    size_t turns = 0;
    for (int64_t i = 0; i < frame->inputs.count; i++) {
        LW_TRY(add_view(&turns, &call, frame->inputs.items[i], loops));
    }
    for (int64_t i = 0; i < frame->outputs.count; i++) {
        LW_TRY(add_view(&turns, &call, frame->outputs.items[i], loops));
    }

    for (size_t turn = 0; turn < turns; turn++) {
        LW_TRY(run(&call));
        for (size_t i = 0; i < call.count; i++) {
            if (call.steps[i] > 0) {
                call.views[i].data = (char *)call.views[i].data + call.steps[i];
            }
        }
    }
    return LW_OK;
}

/* XLA refuses a handler that is newer than itself, and keeps older ones working. The oldest ask with no
 * runtime. */
static void describe(xla_metadata *metadata, const xla_runtime *runtime)
{
    int minor = runtime ? runtime->version.minor : XLA_OLDEST_MINOR;
    minor = minor < XLA_NEWEST_MINOR ? minor : XLA_NEWEST_MINOR;
    metadata->version = (xla_version){{sizeof(xla_version), NULL}, XLA_MAJOR, minor};
    metadata->traits = 0;
}

void *lw_xla_serve(const xla_frame *frame, bool on_cuda, lw_status (*run)(const lw_xla_call *call))
{
    const xla_query *query = frame->head.extension;
    if (query && query->kind == XLA_METADATA) {
        describe(query->metadata, frame->runtime);
        return NULL;
    }
    lw_gpu *gpu = NULL;
    lw_status status = LW_OK;
    if (on_cuda) {
        xla_stream_query stream = {{sizeof stream, NULL}, frame->context, NULL};
        xla_device_query device = {{sizeof device, NULL}, frame->context, 0};
        void *error = frame->runtime->get_stream(&stream);
        error = error ? error : frame->runtime->get_device(&device);
        if (error) {
            return error;
        }
        status = lw_gpu_borrow(&gpu, device.ordinal, stream.stream);
    }
    status = status == LW_OK ? run_loop(frame, gpu, run) : status;
    lw_gpu_close(gpu);
    if (status == LW_OK) {
        return NULL;
    }
    int code = status == LW_ERROR_DEVICE ? XLA_INTERNAL : XLA_INVALID_ARGUMENT;
    xla_failure failure = {
        {sizeof failure, NULL}, lw_last_error(), status == LW_ERROR_MEMORY ? XLA_RESOURCE_EXHAUSTED : code};
    return frame->runtime->make_error(&failure);
}
