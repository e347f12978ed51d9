/* Keeping the caller informed, through the observer in its options. */
#ifndef LW_HUB_REPORT_H
#define LW_HUB_REPORT_H

#include "base/observer.h"
#include "hub/hub.h"

/* How far one file has come. */
typedef struct lw_report {
    const lw_hub_options *options;
    const char *file;
    uint64_t done;
    uint64_t total;
} lw_report;

/* These two return LW_CANCELLED if the caller asks to stop. */
lw_status lw_report_progress(const lw_report *report);
lw_status lw_report_wait(const lw_report *report, double seconds);

#define lw_report_note(options, ...) lw_notify((options)->observer, LW_NOTICE_NOTE, __VA_ARGS__)

#endif
