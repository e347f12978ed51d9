#include "trimmer.h"

#include "base/error.h"

lw_status cli_trimmer_write(cli_trimmer *trimmer, cli_intake *intake, const char *text, size_t length)
{
    jinja_text rest =
        jinja_strip((jinja_text){.bytes = text, .length = length}, trimmer->sides & JINJA_START, NULL);
    cli_intake_skip_lines(intake, cli_count_newlines(text, length - rest.length));
    if (rest.length == 0) {
        return LW_OK;
    }
    trimmer->sides &= JINJA_END;

    size_t settled = jinja_strip(rest, trimmer->sides, NULL).length;
    if (rest.length - settled > sizeof trimmer->held - (settled > 0 ? 0 : trimmer->held_length)) {
        settled = rest.length;
    }
    if (settled > 0) {
        LW_TRY(cli_intake_write(intake, trimmer->held, trimmer->held_length, LW_SPAN_TEXT));
        LW_TRY(cli_intake_write(intake, rest.bytes, settled, LW_SPAN_TEXT));
        trimmer->held_length = 0;
    }
    memcpy(trimmer->held + trimmer->held_length, rest.bytes + settled, rest.length - settled);
    trimmer->held_length += rest.length - settled;
    return LW_OK;
}
