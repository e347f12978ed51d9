/* What the host asks of CUDA's driver, which is a mock here. */
#include "mock_cuda.h"
#include "rig.h"

enum {
    LAUNCHES = 20,
    STEPS = 50
};

static void check_write(void)
{
    char text[] = "weights";
    char *there = rig_upload(NULL, sizeof text);
    lw_gpu_write(rig_gpu, there, text, sizeof text);
    memset(text, 0, sizeof text);
    EXPECT(memcmp(rig_download(there, sizeof text), "weights", sizeof text) == 0,
           "a write took its bytes after it had returned");
}

/* Repeats one run of launches on a device of its own. Returns what lw_gpu_check_graphs() then says. */
static lw_status generate(mock_stage failing, size_t failures)
{
    static const lw_gpu_program program = {"", ""};
    static const lw_gpu_kernel kernel = {&program, "step", sizeof(uint64_t), 0};
    mock_cuda = (mock_cuda_state){.failures = failures, .failing = failing};
    lw_gpu *gpu = NULL;
    MUST(lw_gpu_open(&gpu, rig_device));
    for (size_t step = 0; step < STEPS; step++) {
        for (uint64_t i = 0; i < LAUNCHES; i++) {
            lw_gpu_run(gpu, &(lw_gpu_launch){&kernel, 1, LW_WARP, &i, NULL, 0});
        }
        MUST(lw_gpu_finish(gpu));
    }
    lw_status status = lw_gpu_check_graphs(gpu);
    MUST(lw_gpu_finish(gpu));
    lw_gpu_close(gpu);
    EXPECT(mock_cuda.kernels == (size_t)STEPS * LAUNCHES, "%zu kernels ran", mock_cuda.kernels);
    EXPECT(mock_cuda.graphs == 0, "%zu graphs are left", mock_cuda.graphs);
    return status;
}

static void check_graphs(void)
{
    for (mock_stage stage = 0; stage < MOCK_STAGES; stage++) {
        MUST(generate(stage, 1));
        EXPECT(mock_cuda.captures == 2 && mock_cuda.replays == STEPS - 2,
               "after one failure: %zu captures and %zu replays", mock_cuda.captures, mock_cuda.replays);

        EXPECT(generate(stage, SIZE_MAX) != LW_OK && strstr(lw_last_error(), "one by one") &&
                   strstr(lw_last_error(), "as the test asked"),
               "a lasting failure gave: %s", lw_last_error());
        EXPECT(mock_cuda.captures == 3, "a lasting failure was met %zu times", mock_cuda.captures);
    }
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {{"write", check_write}, {"graphs", check_graphs}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
