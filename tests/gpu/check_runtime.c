/* The runtime, and the header behind which CUDA and OpenCL look alike. */
#include <math.h>

#include "primitives.h"
#include "rig.h"

extern const lw_gpu_program primitives_program;
static const lw_gpu_kernel kernel = LW_GPU_KERNEL(primitives_program, primitives, primitives_arguments);

enum {
    THREADS = 96,
    GROUPS = 3,
    ALL = THREADS * GROUPS
};

static void combine(float *sum, float *greatest, const float *x, size_t index, size_t span)
{
    *greatest = -INFINITY;
    for (size_t i = index - index % span; i < index - index % span + span; i++) {
        *sum += x[i];
        *greatest = fmaxf(*greatest, x[i]);
    }
}

static void check_primitives(void)
{
    const float *x = rig_normal(ALL, 1);
    float note = 5;
    primitives_arguments arguments = {.out = rig_upload(NULL, sizeof(float[ALL][RESULTS])),
                                      .x = rig_upload(x, sizeof(float[ALL])),
                                      .offset = 2};
    lw_gpu_run(rig_gpu, &(lw_gpu_launch){&kernel, GROUPS, THREADS, &arguments, &note, sizeof note});
    const float *got = rig_download(arguments.out, sizeof(float[ALL][RESULTS]));
    for (size_t i = 0; i < ALL; i++) {
        int8_t bytes[4];
        memcpy(bytes, &x[i], sizeof bytes);
        int squares = bytes[0] * bytes[0] + bytes[1] * bytes[1] + bytes[2] * bytes[2] + bytes[3] * bytes[3];
        float wanted[RESULTS] = {[NEIGHBOUR] = x[i ^ 1],
                                 [AS_F16] = lw_f16_to_float(lw_float_to_f16(x[i])),
                                 [AS_BF16] = lw_bf16_to_float(lw_float_to_bf16(x[i])),
                                 [BYTE_SQUARES] = (float)(1 + squares),
                                 [THIRD_BYTE] = bytes[2],
                                 [NOTED] = 7};
        combine(&wanted[WARP_SUM], &wanted[WARP_MAX], x, i, LW_WARP);
        combine(&wanted[GROUP_SUM], &wanted[GROUP_MAX], x, i, THREADS);
        for (size_t k = 0; k < RESULTS; k++) {
            float room = k == WARP_SUM || k == GROUP_SUM ? 1e-4F : 0;
            EXPECT(fabsf(got[i * RESULTS + k] - wanted[k]) <= room, "result %zu of thread %zu is %g, not %g",
                   k, i, got[i * RESULTS + k], wanted[k]);
        }
    }
}

/* From its second time on, CUDA replays the run as a graph, which must see each time's own notes. */
static void check_replay(void)
{
    enum {
        LAUNCHES = 20
    };
    const float *x = rig_upload(rig_normal(LW_WARP, 1), sizeof(float[LW_WARP]));
    float(*out)[LW_WARP][RESULTS] = rig_upload(NULL, LAUNCHES * sizeof *out);
    for (size_t time = 0; time < 4; time++) {
        for (size_t i = 0; i < LAUNCHES; i++) {
            float note = (float)(100 * time + i);
            primitives_arguments arguments = {.out = (float *)(out + i), .x = x};
            lw_gpu_run(rig_gpu, &(lw_gpu_launch){&kernel, 1, LW_WARP, &arguments, &note, sizeof note});
        }
        float(*got)[LW_WARP][RESULTS] = rig_download(out, LAUNCHES * sizeof *out);
        for (size_t i = 0; i < LAUNCHES; i++) {
            EXPECT(got[i][0][NOTED] == (float)(100 * time + i), "launch %zu saw the note %g", i,
                   got[i][0][NOTED]);
        }
    }
    MUST(lw_gpu_check_graphs(rig_gpu));
}

static void check_memory(void)
{
    char *text = rig_upload("abcdefghij", sizeof "abcdefghij");
    lw_gpu_copy(rig_gpu, text + 1, text + 7, 3);
    lw_gpu_clear(rig_gpu, text + 5, 1);
    EXPECT(memcmp(rig_download(text, 10), "ahije\0ghij", 10) == 0, "a copy or a clearing went astray");

    uint8_t *memory = NULL;
    lw_status status = lw_gpu_allocate(&memory, rig_gpu, 900000000000, "a whim");
    EXPECT(status == LW_ERROR_MEMORY && !memory &&
               strstr(lw_last_error(), "for a whim: 900000.0 MB are needed"),
           "900 GB gave: %s", lw_last_error());
    EXPECT(lw_gpu_finish(rig_gpu) == LW_OK, "a lack of memory spoiled the device");
}

static void check_failure(void)
{
    static const lw_gpu_kernel missing = LW_GPU_KERNEL(primitives_program, missing, primitives_arguments);
    lw_gpu *gpu = NULL;
    MUST(lw_gpu_open(&gpu, rig_device));
    lw_gpu_run(gpu, &(lw_gpu_launch){&missing, 1, LW_WARP, &(primitives_arguments){0}, NULL, 0});
    for (size_t time = 0; time < 2; time++) {
        EXPECT(lw_gpu_finish(gpu) == LW_ERROR_DEVICE && strstr(lw_last_error(), "has failed: missing gave"),
               "a failure did not stick: %s", lw_last_error());
    }
    lw_gpu_close(gpu);
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {{"primitives", check_primitives},
                                       {"replay", check_replay},
                                       {"memory", check_memory},
                                       {"failure", check_failure}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
