/* A stand-in for NVIDIA's driver, with one device whose memory is the host's. It counts kernels and runs
 * none. It does an asynchronous copy as late as NVIDIA's documents allow: when the stream is waited for. */
#ifndef LW_TESTS_GPU_MOCK_CUDA_H
#define LW_TESTS_GPU_MOCK_CUDA_H

#include <stddef.h>

typedef enum mock_stage {
    MOCK_BEGIN,
    MOCK_LAUNCH,
    MOCK_END,
    MOCK_INSTANTIATE,
    MOCK_STAGES
} mock_stage;

typedef struct mock_cuda_state {
    /* So many more times, this stage of making a graph fails. */
    size_t failures;
    mock_stage failing;

    size_t captures; /* that were tried */
    size_t kernels;  /* that would have run, alone or in a graph */
    size_t replays;
    size_t graphs; /* of either kind, that are not yet destroyed */
} mock_cuda_state;

extern mock_cuda_state mock_cuda;

#endif
