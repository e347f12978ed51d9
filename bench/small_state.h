/* The small state of docs/results.md, which folds from 1,024 tokens on. */
#ifndef LW_BENCH_SMALL_STATE_H
#define LW_BENCH_SMALL_STATE_H

#include <longwave/stream.h>

static inline lw_stream_options bench_small_state(void)
{
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.window = 256;
    options.cells = 768;
    return options;
}

#endif
