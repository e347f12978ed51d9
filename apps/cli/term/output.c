#include "cli/term/output.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "cli/term/wording.h"
#include "formats/json_text.h"

/* The errno of the first write that failed. */
static int failure;

static void check(bool written)
{
    if (!written && failure == 0) {
        failure = errno;
    }
}

void cli_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    check(vprintf(format, arguments) >= 0);
    va_end(arguments);
}

void cli_print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    check(vprintf(format, arguments) >= 0 && putchar('\n') != EOF);
    va_end(arguments);
}

void cli_write(const char *text, size_t length)
{
    check(length == 0 || fwrite(text, 1, length, stdout) == length);
}

lw_status cli_flush(void)
{
    check(fflush(stdout) == 0);
    if (failure == EINTR) {
        failure = 0;
        clearerr(stdout);
        return LW_CANCELLED;
    }
    if (failure != 0) {
        return LW_FAIL(LW_ERROR_IO, "cannot write to standard output: %s", strerror(failure));
    }
    return LW_OK;
}

bool cli_output_closed(void)
{
    return failure == EPIPE;
}

void cli_forget_output(void)
{
    failure = 0;
}

lw_status cli_print_json(json_t *value)
{
    char *text = value ? lw_json_to_text(value, JSON_REAL_PRECISION(10)) : NULL;
    json_decref(value);
    if (!text) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "cannot make JSON of the result: a name is not UTF-8, or memory ran out");
    }
    cli_print("%s\n", text);
    free(text);
    return cli_flush();
}

json_t *cli_json_merge(json_t *object, json_t *more)
{
    bool merged = json_object_update(object, more) == 0;
    json_decref(more);
    if (!merged) {
        json_decref(object);
        return NULL;
    }
    return object;
}

json_t *cli_json_with_counts(json_t *object, const cli_json_count *counts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        object = cli_json_merge(object, json_pack("{sI}", counts[i].key, (json_int_t)counts[i].value));
    }
    return object;
}

json_t *cli_json_with_state(json_t *object, const lw_stream_info *state)
{
    const cli_json_count counts[] = {
        {"window", state->window},
        {"cells", state->cells},
        {"horizon", state->horizon},
        {"pinned_tokens", state->pinned},
        {"recall_slots", state->recall_slots},
        {"exact_tokens", state->exact_tokens},
        {"folded_tokens", state->folded_tokens},
        {"dropped_tokens", state->dropped_tokens},
        {"skimmed_tokens", state->skimmed_tokens},
        {"state_bytes", state->state_bytes},
        {"guide_bytes", state->guide_bytes},
        {"rss_bytes", lw_resident_bytes()},
    };
    object = cli_json_merge(object, json_pack("{ss}", "attention", cli_attention_name(state->attention)));
    return cli_json_with_counts(object, counts, LW_COUNT(counts));
}

json_t *cli_json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *cli_json_speed(uint64_t tokens, double seconds)
{
    return cli_json_measure(tokens > 0 && seconds > 0 ? (double)tokens / seconds : NAN);
}
