#include "host.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/c_locale.h"
#include "base/error.h"
#include "console.h"
#include "signals.h"

/* From Python's stable ABI, so no header ties the library to a version. They are weak, so that the linker can
 * still insist on every other symbol. */
#define FROM_PYTHON __attribute__((weak))
FROM_PYTHON void *PyEval_SaveThread(void);
FROM_PYTHON void PyEval_RestoreThread(void *thread);
FROM_PYTHON void *PyErr_Occurred(void);
FROM_PYTHON int PyErr_CheckSignals(void);
FROM_PYTHON void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
FROM_PYTHON void Py_DecRef(void *object);

static _Thread_local lw_host *current;

static void leave_python(void)
{
    current->thread = PyEval_SaveThread();
    current->locale = lw_use_c_locale();
}

static void enter_python(void)
{
    uselocale(current->locale);
    PyEval_RestoreThread(current->thread);
}

void lw_host_enter(lw_host *host)
{
    host->outer = current;
    current = host;
    leave_python();
}

lw_status lw_host_leave(lw_status status)
{
    enter_python();
    current = current->outer;
    return status;
}

bool cli_interrupted(void)
{
    enter_python();
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    leave_python();
    return has_raised;
}

lw_status cli_check_interrupt(void)
{
    return cli_interrupted() ? LW_FAIL(LW_CANCELLED, "interrupted") : LW_OK;
}

bool cli_until_interrupted(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    (void)done;
    (void)total;
    return !cli_interrupted();
}

/* The signals are Python's to handle, and its exception is not ours to forget. */
void cli_catch_endings(void)
{
}

void cli_clear_interrupt(void)
{
}

static void tell_listener(const char *method, const char *text, uint64_t done, uint64_t total)
{
    enter_python();
    if (!PyErr_Occurred()) {
        Py_DecRef(PyObject_CallMethod(current->listener, method, "yKK", text, (unsigned long long)done,
                                      (unsigned long long)total));
    }
    leave_python();
}

__attribute__((format(printf, 2, 0))) static void say(const char *method, const char *format,
                                                      va_list arguments)
{
    char line[2 * LW_ERROR_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    tell_listener(method, line, 0, 0);
}

void cli_insist(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("warn", format, arguments);
    va_end(arguments);
}

void cli_tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("tell", format, arguments);
    va_end(arguments);
}

/* Python has no -q, and no JSON to list them in. */
void cli_note(const char *format, ...) __attribute__((alias("cli_insist")));
void cli_warn(const char *format, ...) __attribute__((alias("cli_insist")));

void cli_progress(const char *task, uint64_t done, uint64_t total, const char *detail)
{
    (void)detail;
    tell_listener("progress", task, done, total);
}

void cli_progress_end(void)
{
}
