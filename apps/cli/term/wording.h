/* Models and states as people read them. */
#ifndef LW_CLI_WORDING_H
#define LW_CLI_WORDING_H

#include <longwave/stream.h>

#include "base/wording.h"

/* "2 threads, avx2 kernels", "cuda:1" */
lw_phrase cli_processor(const lw_model_info *model);

const char *cli_attention_name(lw_attention attention);

/* "wave attention, window 512, 512 cells, 256 recall slots, horizon 8,192" */
lw_phrase cli_state_shape(const lw_stream_info *state);

/* "1,100 exact, 7,092 folded" */
lw_phrase cli_state_contents(const lw_stream_info *state);

/* "state 23.6 MB, resident 180.2 MB" */
lw_phrase cli_memory_in_use(const lw_stream_info *state);

#endif
