/* Checks every table of kernels against the plain one and against closed forms, and with --time measures it.
 * It uses no library, so that it can be built for any CPU. */
#ifndef LW_TESTS_HARNESS_H
#define LW_TESTS_HARNESS_H

#include "kernels/kernels.h"

typedef struct harness {
    const lw_kernels *plain;
    const lw_kernels *tested;
    uint64_t random;
    bool timing;
    size_t failures;
    size_t buffer_count;
    struct {
        uint8_t *base;
        size_t bytes;
    } buffers[16];
} harness;

/* From low to high, both included. */
size_t pick(harness *h, size_t low, size_t high);

/* In [-1, 1], and often at -1, 0 or 1. */
float pick_float(harness *h);

/* Memory full of junk, with a guard at each end. */
void *guarded(harness *h, size_t count, size_t item_bytes);
float *random_floats(harness *h, size_t count, float scale);
float *copy_floats(harness *h, const float *from, size_t count);

/* Checks the guards of all that memory, and frees it. */
void release(harness *h);

void expect(harness *h, bool holds, const char *what);
void expect_near(harness *h, double got, double wanted, double tolerance, const char *what);
void expect_same(harness *h, const void *got, const void *wanted, size_t bytes, const char *what);

/* With --time, prints the best rate of `run`, which does `amount` of `unit` on one thread. */
void measure(harness *h, const char *name, double amount, const char *unit,
             void (*run)(const lw_kernels *, const void *), const void *argument);

void check_gemm(harness *h);
void check_matmul(harness *h);
void check_quantise(harness *h);
void check_conversions(harness *h);
void check_gate(harness *h);
void check_cap(harness *h);
void check_rms_norm(harness *h);
void check_linear(harness *h);
void check_f16(harness *h);
void check_angles(harness *h);
void check_softmax(harness *h);
void check_cheapest(harness *h);
void check_transpose(harness *h);
void check_features(harness *h);
void check_series(harness *h);
void check_clip(harness *h);
void check_gate_back(harness *h);
void check_delta_rule(harness *h);
void check_sigmoid_gate(harness *h);
void check_field(harness *h);
void check_modes(harness *h);
void check_packets(harness *h);

#endif
