/* Results, on standard output. A failed write is remembered, and the next flush reports it. */
#ifndef LW_CLI_OUTPUT_H
#define LW_CLI_OUTPUT_H

#include <longwave/stream.h>

#include "formats/json_text.h"

void cli_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_write(const char *text, size_t length);
lw_status cli_flush(void);

/* Whether a write failed because nobody reads the pipe any more. */
bool cli_output_closed(void);

/* Forgets a failed write, so that a graver failure is the one to be reported. */
void cli_forget_output(void);

/* Prints the value on one line, and releases it. NULL stands for a value that could not be built. */
lw_status cli_print_json(json_t *value);

typedef struct cli_json_count {
    const char *key;
    uint64_t value;
} cli_json_count;

/* The next three take over their JSON, and pass NULL on, so that a result is checked once, when it is
 * printed.
 */

/* Adds the members of `more`, and releases it. */
json_t *cli_json_merge(json_t *object, json_t *more);

json_t *cli_json_with_counts(json_t *object, const cli_json_count *counts, size_t count);

/* Adds what every result says about a stream: its shape, what it holds, and the memory in use. */
json_t *cli_json_with_state(json_t *object, const lw_stream_info *state);

/* Null in place of a NaN, which stands for something that was not measured. */
json_t *cli_json_measure(double value);

/* Tokens a second, or null if there were none. */
json_t *cli_json_speed(uint64_t tokens, double seconds);

#endif
