/* Numbers and states as people read them. */
#ifndef LW_CLI_WORDING_H
#define LW_CLI_WORDING_H

#include <longwave/stream.h>

/* Returned by value, so that a call can stand among the arguments of printf(): cli_bytes(n).text */
typedef struct cli_phrase {
    char text[160];
} cli_phrase;

cli_phrase cli_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "12,345" */
cli_phrase cli_count(uint64_t count);

/* "1 token", "12,345 tokens" */
cli_phrase cli_tokens(uint64_t count);

/* "23.6 MB", in powers of 1,000 */
cli_phrase cli_bytes(uint64_t bytes);

/* "0.4 s", "12 min 5 s", "3 h 20 min" */
cli_phrase cli_duration(double seconds);

/* "2 threads, avx2 kernels", "cuda:1" */
cli_phrase cli_processor(const lw_model_info *model);

const char *cli_attention_name(lw_attention attention);

/* "wave attention, window 512, 512 cells, 256 recall slots, horizon 8,192" */
cli_phrase cli_state_shape(const lw_stream_info *state);

/* "1,100 exact, 7,092 folded" */
cli_phrase cli_state_contents(const lw_stream_info *state);

/* "state 23.6 MB, resident 180.2 MB" */
cli_phrase cli_memory_in_use(const lw_stream_info *state);

#endif
