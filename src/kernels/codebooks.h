/* The points that the indices of GGUF's IQ types stand for, which are part of that format as ggml defines it.
 * A coordinate is the rank of its level among those of its type, and the first one has the lowest bits. */
#ifndef LW_KERNELS_CODEBOOKS_H
#define LW_KERNELS_CODEBOOKS_H

#include <stdint.h>

/* Eight coordinates of 2 bits. */
extern const uint16_t lw_codebook_iq1[2048];
extern const uint16_t lw_codebook_iq2_xxs[256];
extern const uint16_t lw_codebook_iq2_xs[512];
extern const uint16_t lw_codebook_iq2_s[1024];

/* Four of 4 bits. */
extern const uint16_t lw_codebook_iq3_xxs[256];
extern const uint16_t lw_codebook_iq3_s[512];

#endif
