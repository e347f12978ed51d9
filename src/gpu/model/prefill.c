/* Matmuls for prefill, through cuBLAS. It takes no quantised weights, so they are unpacked for
 * it, a few panels at a time. */
#include "gpu/model/model.h"

enum {
    UNPACKED_BYTES = 128 << 20
};

static const lw_gpu_kernel unpack = LW_GPU_KERNEL(lw_model_program, unpack, lw_matrix_arguments);

/* One that loses nothing that the weights' type has. The range of bf16 also suits any activation. */
static lw_gpu_precision precision_for(lw_type type)
{
    if (type == LW_F32) {
        return LW_GPU_F32;
    }
    return type == LW_F16 ? LW_GPU_TF32 : LW_GPU_BF16;
}

lw_status lw_gpu_prepare_prefill(lw_gpu_model *m)
{
    if (!lw_gpu_start_blas(m->gpu)) {
        return LW_OK;
    }
    size_t widest = lw_round_up(lw_widest_input(m->setup.config, m->setup.shard), LW_GROUP);
    size_t bytes = lw_min(widest * m->lengths[LW_RESIDUAL] * sizeof(float), UNPACKED_BYTES);
    return lw_gpu_grow(&m->unpacked, m->gpu, lw_max(bytes, widest * LW_PANEL * sizeof(float)),
                       "the model's working space");
}

static void multiply(const lw_gpu_model *m, const lw_matrix *matrix, lw_gpu_gemm gemm)
{
    size_t panel_bytes =
        LW_PANEL * gemm.depth * (gemm.precision == LW_GPU_BF16 ? sizeof(uint16_t) : sizeof(float));
    size_t panels = lw_panel_count(matrix);
    size_t each = lw_ceil_div(panels, lw_ceil_div(panels, m->unpacked.bytes / panel_bytes));
    for (size_t first = 0; first < panels; first += each, gemm.c += each * LW_PANEL) {
        lw_matrix_arguments arguments = lw_gpu_matrix_arguments(matrix);
        arguments.weights = lw_panel_data(matrix, first);
        arguments.panels = (uint32_t)lw_min(each, panels - first);
        arguments.out = m->unpacked.data;
        arguments.is_narrow = gemm.precision == LW_GPU_BF16;
        size_t groups =
            lw_ceil_div((size_t)arguments.panels * LW_QUADS * gemm.depth / LW_GROUP, LW_GPU_THREADS);
        lw_gpu_run(m->gpu, &(lw_gpu_launch){&unpack, groups, LW_GPU_THREADS, .arguments = &arguments});
        gemm.columns = (size_t)arguments.panels * LW_PANEL;
        lw_gpu_multiply(m->gpu, &gemm);
    }
}

void lw_gpu_project_prefill(lw_gpu_model *m, const lw_projection *p)
{
    lw_gpu_gemm gemm = {
        .a = m->converted, .b = m->unpacked.data, .rows = p->rows, .depth = m->lengths[p->from]};
    for (size_t i = 0; i < LW_COUNT(p->matmuls) && p->matmuls[i].matrix; i++) {
        lw_gpu_precision precision = precision_for(p->matmuls[i].matrix->type);
        if (i == 0 || precision != gemm.precision) {
            lw_gpu_convert_rows(m, p, precision == LW_GPU_BF16);
        }
        gemm.precision = precision;
        gemm.c = m->buffers[p->matmuls[i].to];
        gemm.c_stride = m->lengths[p->matmuls[i].to];
        multiply(m, p->matmuls[i].matrix, gemm);
        if (p->matmuls[i].bias || p->cap > 0) {
            lw_gpu_finish_items(m, p->matmuls[i].to, p->rows, lw_gpu_vector(p->matmuls[i].bias), p->cap);
        }
    }
}
