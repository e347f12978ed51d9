#include "hub/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/error.h"
#include "base/machine.h"

lw_status lw_report_progress(const lw_report *report)
{
    const lw_hub_options *options = report->options;
    if (options->on_progress &&
        !options->on_progress(options->user, report->file, report->done, report->total)) {
        return LW_FAIL(LW_CANCELLED, "%s: the download was stopped; run again to resume it", report->file);
    }
    return LW_OK;
}

lw_status lw_report_wait(const lw_report *report, double seconds)
{
    const struct timespec pause = {.tv_nsec = 50000000};
    double end = lw_seconds() + seconds;
    LW_TRY(lw_report_progress(report));
    while (lw_seconds() < end) {
        nanosleep(&pause, NULL);
        LW_TRY(lw_report_progress(report));
    }
    return LW_OK;
}

void lw_report_note(const lw_hub_options *options, const char *format, ...)
{
    char line[LW_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (options->on_note) {
        options->on_note(options->user, line);
    }
}
