#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/api.h"
#include "base/error.h"

lw_status lw_observer_read(lw_observer *out, const lw_observer *given)
{
    *out = (lw_observer)LW_OBSERVER_INIT;
    return lw_read_options(out, given, "lw_observer");
}

void lw_notify(const lw_observer *observer, lw_notice notice, const char *format, ...)
{
    if (observer && observer->on_notice) {
        char line[2 * LW_ERROR_BYTES];
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(line, sizeof line, format, arguments);
        va_end(arguments);
        observer->on_notice(observer->user, notice, line);
    }
}

bool lw_show_progress(const lw_observer *observer, const char *task, uint64_t done, uint64_t total,
                      const char *detail)
{
    if (observer && observer->on_progress) {
        observer->on_progress(observer->user, task, done, total, detail);
    }
    return lw_check_cancelled(observer) == LW_OK;
}

void lw_end_progress(const lw_observer *observer)
{
    if (observer && observer->on_progress) {
        observer->on_progress(observer->user, NULL, 0, 0, "");
    }
}

lw_status lw_check_cancelled(const lw_observer *observer)
{
    bool is_cancelled = observer && observer->is_cancelled && observer->is_cancelled(observer->user);
    return is_cancelled ? LW_FAIL(LW_CANCELLED, "interrupted") : LW_OK;
}

bool lw_until_cancelled(void *observer, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return lw_check_cancelled(observer) == LW_OK;
}

const char *lw_spell(const lw_observer *observer, const char *option)
{
    const char *spelling = observer && observer->spell ? observer->spell(observer->user, option) : NULL;
    return spelling ? spelling : option;
}
