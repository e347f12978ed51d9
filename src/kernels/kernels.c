#include "kernels/kernels.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "kernels/install.h"

typedef struct kernel_set {
    const char *name;
    unsigned needs; /* lw_cpu_feature bits */
    void (*install[8])(lw_kernels *table);
} kernel_set;

#define KERNEL_SET(set, needs)                                                                               \
    {                                                                                                        \
#set, needs,                                                                                         \
        {                                                                                                    \
            lw_install_gemm_##set, lw_install_matmul_##set, lw_install_rows_##set,                           \
                lw_install_attention_##set, lw_install_taylor_##set, lw_install_delta_##set,                 \
                lw_install_field_##set, lw_install_modes_##set                                               \
        }                                                                                                    \
    }

static const kernel_set sets[] = {
    KERNEL_SET(plain, 0),
#if defined(__x86_64__)
    KERNEL_SET(avx2, LW_CPU_AVX2),
#if defined(LW_EMULATE_AVX512)
    KERNEL_SET(avx512, LW_CPU_AVX2),
#else
    KERNEL_SET(avx512, LW_CPU_AVX512),
#endif
#elif defined(__aarch64__)
    KERNEL_SET(neon, LW_CPU_NEON_DOT),
#endif
};

static_assert(LW_COUNT(sets) <= LW_MAX_KERNEL_SETS, "callers have room for every set");

size_t lw_kernels_available(lw_kernels out[LW_MAX_KERNEL_SETS])
{
    unsigned features = lw_cpu_features();
    lw_kernels table = {0};
    size_t count = 0;
    for (size_t i = 0; i < LW_COUNT(sets); i++) {
        if ((sets[i].needs & ~features) == 0) {
            table.name = sets[i].name;
            for (size_t part = 0; part < LW_COUNT(sets[i].install); part++) {
                sets[i].install[part](&table);
            }
            out[count++] = table;
        }
    }
    return count;
}

lw_status lw_kernels_choose(lw_kernels *out)
{
    lw_kernels tables[LW_MAX_KERNEL_SETS];
    size_t count = lw_kernels_available(tables);
    *out = tables[count - 1];

    const char *wanted = getenv("LONGWAVE_KERNELS");
    if (!wanted || !*wanted) {
        return LW_OK;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(wanted, tables[i].name) == 0) {
            *out = tables[i];
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_ARGUMENT,
                   "LONGWAVE_KERNELS is \"%s\", which this CPU cannot run: its best is \"%s\"", wanted,
                   out->name);
}
