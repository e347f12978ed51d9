/* Each file of kernels puts its own into a table. */
#ifndef LW_KERNELS_INSTALL_H
#define LW_KERNELS_INSTALL_H

#include "kernels/kernels.h"

#define LW_DECLARE_KERNEL_SET(set)                                                                           \
    void lw_install_delta_##set(lw_kernels *table);                                                          \
    void lw_install_field_##set(lw_kernels *table);                                                          \
    void lw_install_modes_##set(lw_kernels *table);                                                          \
    void lw_install_gemm_##set(lw_kernels *table);                                                           \
    void lw_install_matmul_##set(lw_kernels *table);                                                         \
    void lw_install_rows_##set(lw_kernels *table);                                                           \
    void lw_install_taylor_##set(lw_kernels *table);                                                         \
    void lw_install_attention_##set(lw_kernels *table)

LW_DECLARE_KERNEL_SET(plain);
LW_DECLARE_KERNEL_SET(avx2);
LW_DECLARE_KERNEL_SET(avx512);
LW_DECLARE_KERNEL_SET(neon);

#endif
