#include "base/error.h"
#include "gpu/field/grid.h"

enum {
    LONG_PART = 1024 /* points that are worth more than a warp */
};

static const lw_gpu_kernel check_ids = LW_GPU_KERNEL(lw_field_program, field_check_ids, lw_codec_arguments);
static const lw_gpu_kernel encode = LW_GPU_KERNEL(lw_field_program, field_encode, lw_codec_arguments);
static const lw_gpu_kernel decode = LW_GPU_KERNEL(lw_field_program, field_decode, lw_codec_arguments);

static lw_status begin(lw_codec_arguments *a, lw_gpu *gpu, const lw_field *field, const void *ids,
                       const lw_field_codec *codec)
{
    lw_digits digits;
    LW_TRY(lw_codec_check(&digits, field, ids, codec));
    LW_TRY(lw_gpu_check_count(field->channels * codec->tokens, "ids"));
    *a = (lw_codec_arguments){.field = field->data,
                              .ids = (int32_t *)ids,
                              .channels = (uint32_t)field->channels,
                              .points = (uint32_t)field->points,
                              .tokens = (uint32_t)codec->tokens,
                              .vocabulary = codec->vocabulary,
                              .base = codec->base,
                              .digits = (uint32_t)digits.count,
                              .part = (uint32_t)digits.part,
                              .places = (uint32_t)digits.places,
                              .stride = field->stride};
    return lw_fault_open(&a->fault, gpu);
}

static lw_status refuse_id(lw_gpu *gpu, const lw_codec_arguments *a, size_t index,
                           const lw_field_codec *codec)
{
    int64_t wide = 0;
    int32_t narrow = 0;
    LW_TRY(a->wide ? lw_gpu_read(gpu, &wide, a->ids + 2 * index, sizeof wide)
                   : lw_gpu_read(gpu, &narrow, a->ids + index, sizeof narrow));
    return lw_codec_refuse_id(a->wide ? wide : narrow, index, codec);
}

lw_status lw_gpu_field_encode(lw_gpu *gpu, const lw_field *field, const void *ids, bool wide,
                              const lw_field_codec *codec)
{
    lw_codec_arguments a;
    LW_TRY(begin(&a, gpu, field, ids, codec));
    a.wide = wide;
    lw_gpu_each_point(gpu, &check_ids, &(lw_field){.channels = a.channels, .points = a.tokens}, &a);
    size_t first = 0;
    LW_TRY(lw_fault_close(&first, gpu, a.fault));
    if (first != SIZE_MAX) {
        return refuse_id(gpu, &a, first, codec);
    }
    a.fault = NULL;
    lw_gpu_each_point(gpu, &encode, field, &a);
    return lw_gpu_flush(gpu);
}

lw_status lw_gpu_field_decode(lw_gpu *gpu, lw_token *ids, const lw_field *field, const lw_field_codec *codec)
{
    lw_codec_arguments a;
    LW_TRY(begin(&a, gpu, field, ids, codec));
    lw_fault_scan(gpu, a.fault, field->data, field->channels, field->points, field->stride);
    lw_gpu_run(gpu, &(lw_gpu_launch){&decode, field->channels * codec->tokens,
                                     a.part > LONG_PART ? LW_GPU_THREADS : LW_WARP, .arguments = &a});
    return lw_fault_report(gpu, a.fault, "channel", LW_DECODE_FAILURE);
}
