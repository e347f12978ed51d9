#include "rig.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GUARD_BYTES = 256,
    GUARD = 0xFF,
    MOST_MESSAGES = 20
};

typedef struct held {
    struct held *next;
    uint8_t *memory;
    size_t bytes;
    bool is_on_device;
} held;

const char *rig_device = "opencl";
lw_gpu *rig_gpu;
bool rig_small;

static held *holdings;
static uint64_t seed;
static size_t failures;

void rig_fail(const char *file, int line, const char *format, ...)
{
    if (++failures > MOST_MESSAGES) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
}

void rig_must(lw_status status, const char *file, int line)
{
    if (status != LW_OK) {
        rig_fail(file, line, "%s", lw_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *hold(uint8_t *memory, size_t bytes, bool is_on_device)
{
    held *new = malloc(sizeof *new);
    if (!new || !memory) {
        abort();
    }
    *new = (held){holdings, NULL, bytes, is_on_device};
    new->memory = memory;
    holdings = new;
    return memory;
}

void *rig_alloc(size_t count, size_t item_bytes)
{
    return hold(calloc(count + 1, item_bytes), count * item_bytes, false);
}

void *rig_upload(const void *data, size_t bytes)
{
    size_t all = GUARD_BYTES + bytes + GUARD_BYTES;
    uint8_t *image = memset(rig_alloc(all, 1), GUARD, all);
    if (data) {
        memcpy(image + GUARD_BYTES, data, bytes);
    }
    uint8_t *memory = NULL;
    MUST(lw_gpu_allocate(&memory, rig_gpu, all, "a check"));
    lw_gpu_write(rig_gpu, memory, image, all);
    return (uint8_t *)hold(memory, bytes, true) + GUARD_BYTES;
}

void *rig_download(const void *device, size_t bytes)
{
    void *copy = rig_alloc(bytes, 1);
    MUST(lw_gpu_read(rig_gpu, copy, device, bytes));
    return copy;
}

static void examine_guards(const held *array)
{
    uint8_t guards[2][GUARD_BYTES];
    uint8_t intact[2][GUARD_BYTES];
    memset(intact, GUARD, sizeof intact);
    MUST(lw_gpu_read(rig_gpu, guards[0], array->memory, GUARD_BYTES));
    MUST(lw_gpu_read(rig_gpu, guards[1], array->memory + GUARD_BYTES + array->bytes, GUARD_BYTES));
    EXPECT(memcmp(guards, intact, sizeof guards) == 0, "a kernel wrote beside an array of %zu bytes",
           array->bytes);
}

static void release_all(void)
{
    while (holdings) {
        held *first = holdings;
        if (first->is_on_device) {
            examine_guards(first);
            lw_gpu_release(rig_gpu, first->memory);
        } else {
            free(first->memory);
        }
        holdings = first->next;
        free(first);
    }
}

size_t rig_below(size_t end)
{
    return lw_random_next(&seed) % end;
}

float *rig_normal(size_t count, float deviation)
{
    float *values = rig_alloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        double radius = sqrt(-2 * log(1 - lw_random_unit(&seed)));
        values[i] = deviation * (float)(radius * cos(2 * M_PI * lw_random_unit(&seed)));
    }
    return values;
}

double rig_error(const float *got, const float *wanted, size_t count)
{
    double off = 0;
    double size = 0;
    for (size_t i = 0; i < count; i++) {
        off += ((double)got[i] - wanted[i]) * ((double)got[i] - wanted[i]);
        size += (double)wanted[i] * wanted[i];
    }
    if (!isfinite(off)) {
        return INFINITY;
    }
    return off == 0 ? 0 : sqrt(off / size);
}

static void run_check(const rig_check *check)
{
    size_t before = failures;
    seed = 1;
    check->run();
    MUST(lw_gpu_finish(rig_gpu));
    release_all();
    printf("%-12s %s\n", check->name, failures == before ? "agrees" : "FAILED");
    (void)fflush(stdout);
}

int rig_main(int argc, char **argv, const rig_check *checks, size_t count)
{
    int next = 1;
    for (; next < argc && argv[next][0] == '-'; next++) {
        if (strcmp(argv[next], "--small") == 0) {
            rig_small = true;
        } else if (strcmp(argv[next], "--device") == 0 && next + 1 < argc) {
            rig_device = argv[++next];
        } else {
            printf("usage: %s [--device NAME] [--small] [CHECK]...\n", argv[0]);
            return 2;
        }
    }
    MUST(lw_gpu_open(&rig_gpu, rig_device));
    size_t ran = 0;
    for (const rig_check *check = checks; check < checks + count; check++) {
        bool chosen = next == argc;
        for (int i = next; i < argc; i++) {
            chosen = chosen || strcmp(argv[i], check->name) == 0;
        }
        if (chosen) {
            run_check(check);
            ran++;
        }
    }
    lw_gpu_close(rig_gpu);
    EXPECT(next == argc || ran == (size_t)(argc - next), "there is no such check");
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
