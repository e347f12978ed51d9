/* Python as the host of the program's conversations. They speak through console.h and watch for Ctrl-C
 * through signals.h, and this library has its own version of both.
 *
 * A hosted function is called with the GIL held, and releases it. It runs in the "C" locale, as the program
 * does. If a signal handler or the listener raises an exception, the work unwinds as it does after Ctrl-C,
 * and ctypes raises that exception. */
#ifndef LW_PYTHON_HOST_H
#define LW_PYTHON_HOST_H

#include <locale.h>

#include <longwave/common.h>

typedef struct lw_host {
    void *listener; /* a Python object: Listener in _host.py */
    void *thread;
    locale_t locale;       /* Python's */
    struct lw_host *outer; /* a signal handler or the listener may make a call of its own */
} lw_host;

void lw_host_enter(lw_host *host);
lw_status lw_host_leave(lw_status status);

/* return LW_HOSTED(listener, work(...)); */
#define LW_HOSTED(object, call) (lw_host_enter(&(lw_host){.listener = (object)}), lw_host_leave(call))

#endif
