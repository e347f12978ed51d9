/* Usage: test_kernels [--time] [--require SET] [CHECK] */
#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"

enum {
    GUARD = 68, /* also keeps the memory off any vector's alignment */
    JUNK = 0x7B,
    MOST_REPORTS = 5
};

size_t pick(harness *h, size_t low, size_t high)
{
    return low + lw_random_next(&h->random) % (high - low + 1);
}

float pick_float(harness *h)
{
    return pick(h, 0, 7) == 0 ? (float)pick(h, 0, 2) - 1 : (float)(2 * lw_random_unit(&h->random) - 1);
}

void *guarded(harness *h, size_t count, size_t item_bytes)
{
    size_t bytes = count * item_bytes + 2 * (size_t)GUARD;
    uint8_t *base = malloc(bytes);
    if (!base || h->buffer_count == LW_COUNT(h->buffers)) {
        abort();
    }
    memset(base, JUNK, bytes);
    h->buffers[h->buffer_count].base = base;
    h->buffers[h->buffer_count++].bytes = bytes;
    return base + GUARD;
}

float *random_floats(harness *h, size_t count, float scale)
{
    float *x = guarded(h, count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        x[i] = scale * pick_float(h);
    }
    return x;
}

float *copy_floats(harness *h, const float *from, size_t count)
{
    return memcpy(guarded(h, count, sizeof(float)), from, count * sizeof(float));
}

void release(harness *h)
{
    for (; h->buffer_count > 0; h->buffer_count--) {
        uint8_t *base = h->buffers[h->buffer_count - 1].base;
        size_t bytes = h->buffers[h->buffer_count - 1].bytes;
        for (size_t i = 0; i < GUARD; i++) {
            expect(h, base[i] == JUNK && base[bytes - 1 - i] == JUNK, "nothing is written outside an array");
        }
        free(base);
    }
}

void expect(harness *h, bool holds, const char *what)
{
    if (!holds && h->failures++ < MOST_REPORTS) {
        printf("  expected: %s\n", what);
    }
}

void expect_near(harness *h, double got, double wanted, double tolerance, const char *what)
{
    if (!(fabs(got - wanted) <= tolerance) && h->failures++ < MOST_REPORTS) {
        printf("  %s: %.9g, expected %.9g within %.3g\n", what, got, wanted, tolerance);
    }
}

void expect_same(harness *h, const void *got, const void *wanted, size_t bytes, const char *what)
{
    expect(h, memcmp(got, wanted, bytes) == 0, what);
}

void measure(harness *h, const char *name, double amount, const char *unit,
             void (*run)(const lw_kernels *, const void *), const void *argument)
{
    if (!h->timing) {
        return;
    }
    const double long_enough = 0.002;
    double best = INFINITY;
    size_t calls = 1;
    for (double start = lw_seconds(); lw_seconds() - start < 0.2 || best == INFINITY;) {
        double before = lw_seconds();
        for (size_t i = 0; i < calls; i++) {
            run(h->tested, argument);
        }
        double taken = lw_seconds() - before;
        if (taken < long_enough) {
            calls *= 2;
        } else {
            best = fmin(best, taken / (double)calls);
        }
    }
    printf("  %-7s %-34s %8.2f G%s/s\n", h->tested->name, name, amount / best * 1e-9, unit);
}

static const struct {
    const char *name;
    void (*run)(harness *h);
} checks[] = {
    {"gemm", check_gemm},
    {"matmul", check_matmul},
    {"quantise", check_quantise},
    {"conversions", check_conversions},
    {"gate", check_gate},
    {"rms_norm", check_rms_norm},
    {"cap", check_cap},
    {"linear", check_linear},
    {"f16", check_f16},
    {"angles", check_angles},
    {"softmax", check_softmax},
    {"cheapest", check_cheapest},
    {"transpose", check_transpose},
    {"features", check_features},
    {"series", check_series},
    {"clip", check_clip},
    {"gate_back", check_gate_back},
    {"delta_rule", check_delta_rule},
    {"sigmoid_gate", check_sigmoid_gate},
    {"field", check_field},
    {"modes", check_modes},
    {"packets", check_packets},
};

int main(int argc, char **argv)
{
    lw_kernels tables[LW_MAX_KERNEL_SETS];
    size_t count = lw_kernels_available(tables);
    bool timing = false;
    const char *only = NULL;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--time") == 0) {
            timing = true;
        } else if (strcmp(argv[i], "--require") != 0 || i + 1 == argc) {
            only = argv[i];
        } else if (strcmp(argv[++i], tables[count - 1].name) != 0) {
            printf("the best kernels here are %s, not %s\n", tables[count - 1].name, argv[i]);
            return 1;
        }
    }

    size_t passed = 0;
    size_t failed = 0;
    for (size_t c = 0; c < LW_COUNT(checks); c++) {
        for (size_t t = 0; t < count && (!only || strcmp(only, checks[c].name) == 0); t++) {
            harness h = {.plain = &tables[0], .tested = &tables[t], .random = c, .timing = timing};
            checks[c].run(&h);
            release(&h);
            printf("%s %s %s\n", h.failures ? "FAILED" : "ok", checks[c].name, tables[t].name);
            *(h.failures ? &failed : &passed) += 1;
        }
    }
    return failed > 0 || passed == 0;
}
