/* GGUF's IQ1, IQ2 and IQ3 types look their weights up in codebooks, four or eight at a time, which does not
 * suit rows that lie side by side. But each uses at most 16 levels, so LW_WIDE_IQ holds any of them exactly:
 *
 *   f16 d, uint16 lw_level_set, uint8 scales[16], uint8 nibbles[128]
 *
 * Weight i is d / 8 * scales[i / 16] * the level of its nibble. Of each eight weights, the first four are the
 * low nibbles of four bytes, and the others their high ones. */
#ifndef LW_KERNELS_WIDEN_H
#define LW_KERNELS_WIDEN_H

#include "kernels/types.h"

/* From whole blocks of a type that lw_held_as() widens. Both rows are in a file's layout. */
void lw_widen_row(uint8_t *out, const uint8_t *row, lw_type type, size_t length);

#endif
