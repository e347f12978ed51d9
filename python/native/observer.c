/* Python's observer. Its `user` is a Listener of longwave/_observer.py.
 *
 * ctypes has callbacks of its own, but it prints and drops what they raise, and Ctrl-C may strike anywhere in
 * one. These keep the exception, cancel the work, and raise it once the call has returned. */
#include <locale.h>
#include <string.h>

#include <longwave/observer.h>

/* From Python's stable ABI, so no header ties the library to a version. They are weak, so that the linker can
 * still insist on every other symbol. */
#define FROM_PYTHON __attribute__((weak))
FROM_PYTHON void *PyGILState_GetThisThreadState(void);
FROM_PYTHON void PyEval_RestoreThread(void *thread);
FROM_PYTHON void *PyEval_SaveThread(void);
FROM_PYTHON int PyErr_CheckSignals(void);
FROM_PYTHON void PyErr_Fetch(void **type, void **value, void **traceback);
FROM_PYTHON void PyErr_Restore(void *type, void *value, void *traceback);
FROM_PYTHON void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
FROM_PYTHON void Py_DecRef(void *object);

LW_API lw_observer lw_python_observer(void);

/* The errcheck of ctypes, which runs it with the GIL before any other Python code. Passes the status on. */
LW_API int lw_python_reraise(int status, void *function, void *arguments);

/* No Python code runs on this thread while it holds one, so calls may nest. */
static _Thread_local struct exception {
    void *type;
    void *value;
    void *traceback;
} raised;

/* Calls the listener's method or, with none, the handlers of any signals that have come. */
static void run_python(void *listener, const char *method, const char *text, uint64_t first, uint64_t second)
{
    /* PyGILState_Ensure() would crash in a daemon thread that outlives the interpreter. */
    void *thread = PyGILState_GetThisThreadState();
    if (raised.type || !thread) {
        return;
    }
    locale_t ours = uselocale(LC_GLOBAL_LOCALE);
    PyEval_RestoreThread(thread);
    if (method) {
        Py_DecRef(PyObject_CallMethod(listener, method, "yKK", text, (unsigned long long)first,
                                      (unsigned long long)second));
    } else {
        (void)PyErr_CheckSignals();
    }
    PyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
    (void)PyEval_SaveThread();
    uselocale(ours);
}

static void on_notice(void *listener, lw_notice notice, const char *line)
{
    run_python(listener, notice == LW_NOTICE_REMARK ? "remark" : "warn", line, 0, 0);
}

static void on_progress(void *listener, const char *task, uint64_t done, uint64_t total, const char *detail)
{
    (void)detail;
    if (task) {
        run_python(listener, "progress", task, done, total);
    }
}

static bool is_cancelled(void *listener)
{
    run_python(listener, NULL, NULL, 0, 0);
    return raised.type != NULL;
}

/* The other keywords have the library's own names. */
static const char *spell(void *listener, const char *option)
{
    (void)listener;
    if (strcmp(option, "raw") == 0) {
        return "Model.stream()";
    }
    return strcmp(option, "encoding") == 0 ? "encoding=" : NULL;
}

lw_observer lw_python_observer(void)
{
    return (lw_observer){sizeof(lw_observer), on_notice, on_progress, is_cancelled, spell, NULL};
}

int lw_python_reraise(int status, void *function, void *arguments)
{
    (void)function;
    (void)arguments;
    struct exception kept = raised;
    raised = (struct exception){0};
    PyErr_Restore(kept.type, kept.value, kept.traceback);
    return status;
}
