#include "gpu/runtime/cuda_driver.h"

#include <cublas_v2.h>
#include <pthread.h>

#include "base/error.h"
#include "base/numbers.h"

#define FUNCTIONS(X) X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasGemmEx)
#define FILE_OF(version) "libcublas.so." LW_QUOTED(version)

static struct {
    FUNCTIONS(LW_FUNCTION_FIELD)
} blas;

static bool is_loaded;

/* The toolkit's own folder is often not on the loader's path. */
static void load(void)
{
    static const char *const names[] = {FUNCTIONS(LW_FUNCTION_NAME)};
    is_loaded = lw_library_load(&blas, FILE_OF(CUBLAS_VER_MAJOR), names, LW_COUNT(names)) == LW_OK ||
                lw_library_load(&blas, LW_CUDA_LIBRARIES "/" FILE_OF(CUBLAS_VER_MAJOR), names,
                                LW_COUNT(names)) == LW_OK;
}

void *lw_cublas_start(CUstream stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    cublasHandle_t handle = NULL;
    if (!is_loaded || blas.cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
        return NULL;
    }
    if (blas.cublasSetStream(handle, stream) != CUBLAS_STATUS_SUCCESS) {
        lw_cublas_stop(handle);
        return NULL;
    }
    return handle;
}

void lw_cublas_stop(void *handle)
{
    if (handle) {
        (void)blas.cublasDestroy(handle);
    }
}

/* cuBLAS goes by columns, so it is asked for the transpose: b^T a^T. */
lw_status lw_cublas_multiply(void *handle, const lw_gpu_gemm *g)
{
    const float one = 1;
    const float zero = 0;
    cudaDataType type = g->precision == LW_GPU_BF16 ? CUDA_R_16BF : CUDA_R_32F;
    cublasComputeType_t sums =
        g->precision == LW_GPU_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasStatus_t result =
        blas.cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, (int)g->columns, (int)g->rows, (int)g->depth,
                          &one, g->b, type, (int)g->columns, g->a, type, (int)g->depth, &zero, g->c,
                          CUDA_R_32F, (int)g->c_stride, sums, CUBLAS_GEMM_DEFAULT);
    if (result != CUBLAS_STATUS_SUCCESS) {
        return LW_FAIL(LW_ERROR_DEVICE, "a matmul gave cuBLAS's error %d%s", (int)result,
                       result == CUBLAS_STATUS_ALLOC_FAILED ? ": it is out of memory" : "");
    }
    return LW_OK;
}
