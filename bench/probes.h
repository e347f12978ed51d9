/* Loops that do nothing but read memory, or multiply int8, as fast as an instruction set can. */
#ifndef LW_BENCH_PROBES_H
#define LW_BENCH_PROBES_H

#include <stddef.h>
#include <stdint.h>

enum {
    PROBE_LINE = 64
};

typedef struct read_pattern {
    size_t streams;  /* equal parts of the range, which advance together */
    size_t prefetch; /* bytes ahead, or 0 for none */
} read_pattern;

typedef struct probes {
    const char *name;
    /* Reads whole lines, and returns the exclusive or of their 64-bit words. `lines` is a multiple of the
     * streams. */
    uint64_t (*read)(const uint8_t *data, size_t lines, read_pattern pattern);
    /* Multiplies int8 into int32 sums, all in registers, and returns the multiplications plus additions that
     * it did. NULL for a set with no such instructions. */
    uint64_t (*multiply)(size_t steps);
} probes;

extern const probes probes_plain;
extern const probes probes_avx2;
extern const probes probes_avx512;
extern const probes probes_neon;

#endif
