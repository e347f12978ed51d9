/* The wave field as handlers for XLA, whose arrays are dense. An output that replaces an input starts as
 * that. */
#include <string.h>

#include "base/error.h"
#include "gpu/field/field.h"
#include "gpu/field/rectifier.h"
#include "xla_call.h"

/* As LW_XLA_RUN(), for the operators whose last argument on the CPU is `threads`. */
#define RUN(call, name, ...)                                                                                 \
    (lw_xla_gpu(call) ? lw_gpu_field_##name(lw_xla_gpu(call), __VA_ARGS__) : lw_field_##name(__VA_ARGS__, 0))

static void clear(const lw_xla_call *call, float *values, size_t count)
{
    if (lw_xla_gpu(call)) {
        lw_gpu_clear(lw_xla_gpu(call), values, count * sizeof *values);
    } else {
        memset(values, 0, count * sizeof *values);
    }
}

static float number(const lw_xla_call *call, const char *name)
{
    return (float)lw_xla_setting(call, name);
}

static lw_field field_of(const lw_view *view)
{
    return (lw_field){view->data, lw_view_count(view, 1), lw_view_size(view, 1), lw_view_size(view, 1)};
}

static lw_field whole(const lw_xla_call *call, const char *name)
{
    return field_of(lw_xla_array(call, name));
}

/* The last `kept` axes, at one place in the batch. */
static lw_field part(const lw_xla_call *call, const char *name, size_t kept, size_t index)
{
    lw_view view = lw_view_part(lw_xla_array(call, name), kept, index);
    return field_of(&view);
}

static lw_samples samples_of(const lw_xla_call *call, size_t axes, size_t index)
{
    lw_field positions = part(call, "positions", 1, index);
    lw_field values = part(call, "values", axes, index);
    return (lw_samples){positions.data, values.data, positions.points,
                        values.channels * values.points / positions.points};
}

static lw_field_rule rule_of(const lw_xla_call *call)
{
    return (lw_field_rule){number(call, "decay"), number(call, "rate"), number(call, "taper")};
}

static lw_field_codec codec_of(const lw_xla_call *call, const lw_view *ids)
{
    return (lw_field_codec){lw_view_size(ids, 1), (uint32_t)lw_xla_setting(call, "vocabulary"),
                            (uint32_t)lw_xla_setting(call, "base")};
}

static lw_status field_splat(const lw_xla_call *call)
{
    for (size_t i = 0; i < lw_view_count(lw_xla_array(call, "positions"), 1); i++) {
        lw_field out = part(call, "out", 2, i);
        float *weights = part(call, "weights", 1, i).data;
        lw_samples samples = samples_of(call, 2, i);
        clear(call, out.data, out.channels * out.points);
        clear(call, weights, out.points);
        LW_TRY(RUN(call, splat, &out, weights, &samples, number(call, "sigma")));
    }
    return LW_OK;
}

static lw_status field_project(const lw_xla_call *call)
{
    lw_field out = whole(call, "out");
    lw_field given = whole(call, "given");
    return RUN(call, project, &out, &given);
}

static lw_status field_reconstruct(const lw_xla_call *call)
{
    lw_field out = whole(call, "out");
    lw_field given = whole(call, "given");
    return RUN(call, reconstruct, &out, &given);
}

static lw_status field_viscous_step(const lw_xla_call *call)
{
    lw_field out = whole(call, "out");
    return RUN(call, viscous_step, &out, number(call, "viscosity"), number(call, "dt"));
}

static lw_status field_vorticity(const lw_xla_call *call)
{
    for (size_t i = 0; i < lw_view_count(lw_xla_array(call, "plane"), 3); i++) {
        lw_field out = part(call, "out", 2, i);
        lw_field plane = part(call, "plane", 3, i);
        LW_TRY(RUN(call, vorticity, &out, &plane));
    }
    return LW_OK;
}

static lw_status field_update(const lw_xla_call *call)
{
    lw_field out = whole(call, "out");
    lw_field delta = whole(call, "delta");
    lw_field_rule rule = rule_of(call);
    return RUN(call, update, &out, &delta, &rule);
}

static lw_status field_step(const lw_xla_call *call)
{
    lw_field_step_options options = {sizeof options,     number(call, "sigma"), number(call, "viscosity"),
                                     number(call, "dt"), rule_of(call),         0};
    for (size_t i = 0; i < lw_view_count(lw_xla_array(call, "positions"), 1); i++) {
        lw_field weights = part(call, "out", 2, i);
        lw_field plane = part(call, "plane", 3, i);
        lw_field swirl = part(call, "swirl", 2, i);
        lw_samples samples = samples_of(call, 3, i);
        LW_TRY(LW_XLA_RUN(call, field_step, &weights, &plane, &swirl, &samples, &options));
    }
    return LW_OK;
}

static lw_status field_flatten_skew(const lw_xla_call *call)
{
    lw_field out = whole(call, "out");
    return RUN(call, flatten_skew, &out);
}

static lw_status field_encode(const lw_xla_call *call)
{
    const lw_view *ids = lw_xla_array(call, "given");
    lw_field out = whole(call, "out");
    lw_field_codec codec = codec_of(call, ids);
    lw_gpu *gpu = lw_xla_gpu(call);
    return gpu ? lw_gpu_field_encode(gpu, &out, ids->data, false, &codec)
               : lw_field_encode(&out, ids->data, &codec, 0);
}

static lw_status field_decode(const lw_xla_call *call)
{
    const lw_view *ids = lw_xla_array(call, "out");
    lw_field given = whole(call, "given");
    lw_field_codec codec = codec_of(call, ids);
    return RUN(call, decode, ids->data, &given, &codec);
}

/* One sequence. */
static lw_packets packets_of(const lw_view *view, size_t index)
{
    static const lw_float_type types[] = {
        [LW_ITEM_F32] = LW_FLOAT32, [LW_ITEM_F16] = LW_FLOAT16, [LW_ITEM_BF16] = LW_BFLOAT16};
    lw_view rows = lw_view_part(view, 2, index);
    return (lw_packets){rows.data, types[rows.item], 1, rows.shape[0], rows.shape[1], 0, rows.strides[0]};
}

/* NULL if there is no such array. */
static void *data_of(const lw_xla_call *call, const char *name, size_t kept, size_t index)
{
    const lw_view *view = lw_xla_array(call, name);
    return view ? lw_view_part(view, kept, index).data : NULL;
}

static lw_status packet_rectifier(const lw_xla_call *call)
{
    const lw_view *table = lw_xla_array(call, "vocabulary");
    lw_packets vocabulary = table ? packets_of(table, 0) : (lw_packets){0};
    lw_rectifier rectifier = {.size = sizeof rectifier,
                              .ranges = data_of(call, "ranges", 2, 0),
                              .margin = number(call, "margin"),
                              .vocabulary = table ? &vocabulary : NULL,
                              .vocabulary_scale = number(call, "vocabulary_scale"),
                              .fill = (lw_fill)number(call, "fill"),
                              .sigma = number(call, "sigma"),
                              .viscosity = number(call, "viscosity"),
                              .dt = number(call, "dt"),
                              .flatten_skew = number(call, "flatten_skew") != 0,
                              .grid_points = (size_t)number(call, "grid_points")};
    const lw_view *out = lw_xla_array(call, "out");
    for (size_t i = 0; i < lw_view_count(out, 2); i++) {
        lw_packets packets = packets_of(out, i);
        lw_repairs repairs = {0};
        LW_TRY(LW_XLA_RUN(call, rectifier_apply, &packets, &repairs, data_of(call, "mask", 2, i),
                          data_of(call, "next_history", 2, i), &rectifier));
        const int32_t counts[] = {(int32_t)repairs.rows, (int32_t)repairs.values, (int32_t)repairs.matched};
        void *to = lw_view_row(lw_xla_array(call, "counts"), i).data;
        if (lw_xla_gpu(call)) {
            lw_gpu_write(lw_xla_gpu(call), to, counts, sizeof counts);
        } else {
            memcpy(to, counts, sizeof counts);
        }
    }
    return lw_xla_gpu(call) ? lw_gpu_flush(lw_xla_gpu(call)) : LW_OK;
}

LW_XLA_HANDLER(field_splat)
LW_XLA_HANDLER(field_project)
LW_XLA_HANDLER(field_reconstruct)
LW_XLA_HANDLER(field_viscous_step)
LW_XLA_HANDLER(field_vorticity)
LW_XLA_HANDLER(field_update)
LW_XLA_HANDLER(field_step)
LW_XLA_HANDLER(field_flatten_skew)
LW_XLA_HANDLER(field_encode)
LW_XLA_HANDLER(field_decode)
LW_XLA_HANDLER(packet_rectifier)
