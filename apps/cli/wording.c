#include "wording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "options.h"

cli_phrase cli_format(const char *format, ...)
{
    cli_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

cli_phrase cli_count(uint64_t count)
{
    cli_phrase groups = {""};
    for (; count >= 1000; count /= 1000) {
        groups = cli_format(",%03" PRIu64 "%s", count % 1000, groups.text);
    }
    return cli_format("%" PRIu64 "%s", count, groups.text);
}

cli_phrase cli_tokens(uint64_t count)
{
    return cli_format("%s token%s", cli_count(count).text, count == 1 ? "" : "s");
}

cli_phrase cli_bytes(uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    if (bytes < 1000) {
        return cli_format("%" PRIu64 " B", bytes);
    }
    double value = (double)bytes / 1000;
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < LW_COUNT(units); unit++) {
        value /= 1000;
    }
    return cli_format("%.1f %s", value, units[unit]);
}

cli_phrase cli_duration(double seconds)
{
    if (seconds < 60) {
        return cli_format("%.1f s", seconds);
    }
    uint64_t whole = (uint64_t)seconds;
    if (whole < 3600) {
        return cli_format("%" PRIu64 " min %" PRIu64 " s", whole / 60, whole % 60);
    }
    return cli_format("%" PRIu64 " h %" PRIu64 " min", whole / 3600, whole / 60 % 60);
}

cli_phrase cli_processor(const lw_model_info *model)
{
    if (strcmp(model->device, "cpu") != 0) {
        return cli_format("%s", model->device);
    }
    return cli_format("%u thread%s, %s kernels", model->threads, model->threads == 1 ? "" : "s",
                      model->kernels);
}

const char *cli_attention_name(lw_attention attention)
{
    return cli_options[CLI_ATTENTION].choices[attention];
}

cli_phrase cli_state_shape(const lw_stream_info *state)
{
    cli_phrase phrase = cli_format("%s attention", cli_attention_name(state->attention));
    if (state->window > 0) {
        phrase = cli_format("%s, window %s", phrase.text, cli_count(state->window).text);
    }
    if (state->cells > 0) {
        phrase = cli_format("%s, %s cells", phrase.text, cli_count(state->cells).text);
    }
    if (state->recall_slots > 0) {
        phrase = cli_format("%s, %s recall slots", phrase.text, cli_count(state->recall_slots).text);
    }
    if (state->horizon > 0) {
        phrase = cli_format("%s, horizon %s", phrase.text, cli_count(state->horizon).text);
    }
    return state->guide_bytes > 0 ? cli_format("%s, guide", phrase.text) : phrase;
}

cli_phrase cli_state_contents(const lw_stream_info *state)
{
    bool drops = state->attention == LW_ATTENTION_WINDOW;
    return cli_format("%s exact, %s %s", cli_count(state->exact_tokens).text,
                      cli_count(drops ? state->dropped_tokens : state->folded_tokens).text,
                      drops ? "dropped" : "folded");
}

cli_phrase cli_memory_in_use(const lw_stream_info *state)
{
    return cli_format("state %s, resident %s", cli_bytes(state->state_bytes).text,
                      cli_bytes(lw_resident_bytes()).text);
}
