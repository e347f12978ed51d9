#include "hub/report.h"

#include <time.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/wording.h"

lw_status lw_report_progress(const lw_report *report)
{
    lw_phrase task = lw_phrase_of("downloading %s", report->file ? report->file : "");
    lw_phrase detail = lw_say_bytes(report->done);
    if (report->total > 0) {
        detail = lw_phrase_of("%s of %s", detail.text, lw_say_bytes(report->total).text);
    }
    if (!lw_show_progress(report->options->observer, task.text, report->done, report->total, detail.text)) {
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
