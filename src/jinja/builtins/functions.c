/* The global functions: Jinja's own, and the two that transformers adds. */
#include <time.h>

#include "base/c_locale.h"
#include "jinja/builtins/builtin.h"
#include "jinja/print.h"

enum {
    MAX_RANGE = 100000, /* as in jinja2's sandbox */
    DATE_BYTES = 256
};

static jinja_value range(jinja_machine *m, const jinja_call *call)
{
    bool has_start = jinja_is_given(call->at[1]);
    int64_t next = has_start ? jinja_need_whole(m, call->at[0]) : 0;
    int64_t stop = jinja_need_whole(m, call->at[has_start]);
    int64_t step = jinja_is_given(call->at[2]) ? jinja_need_whole(m, call->at[2]) : 1;
    if (step == 0) {
        JINJA_FAIL(m, "a range's step is zero");
    }
    jinja_list list = {0};
    while (step > 0 ? next < stop : next > stop) {
        if (list.count == MAX_RANGE) {
            JINJA_FAIL(m, "a range has more than %d numbers", MAX_RANGE);
        }
        jinja_push(m, &list, jinja_integer(next));
        if (__builtin_add_overflow(next, step, &next)) {
            break;
        }
    }
    return jinja_collection(JINJA_VIEW, list);
}

static void assign_all(jinja_machine *m, jinja_list *to, jinja_list pairs)
{
    for (size_t i = 0; i < pairs.count; i += 2) {
        jinja_assign(m, to, pairs.items[i], pairs.items[i + 1]);
    }
}

static jinja_value make_mapping(jinja_machine *m, const jinja_call *call)
{
    jinja_list pairs = {0};
    for (size_t i = 0; i < call->given.positional.count; i++) {
        if (i > 0 || call->given.positional.items[i].kind != JINJA_MAPPING) {
            JINJA_LACK(m, "`dict` or `namespace` of anything but one mapping and keywords is not supported");
        }
        assign_all(m, &pairs, call->given.positional.items[i].list);
    }
    assign_all(m, &pairs, call->given.keywords);
    return jinja_collection(JINJA_MAPPING, pairs);
}

static jinja_value make_namespace(jinja_machine *m, const jinja_call *call)
{
    jinja_list *names = jinja_alloc(m, 1, sizeof *names);
    *names = make_mapping(m, call).list;
    return (jinja_value){.kind = JINJA_NAMESPACE, .names = names};
}

static jinja_value raise_exception(jinja_machine *m, const jinja_call *call)
{
    jinja_stop(m, LW_ERROR_ARGUMENT, "the template refuses these messages: %s",
               jinja_terminate(m, jinja_print(m, call->at[0])));
}

/* Python leaves dates in the "C" locale, whatever the user's is. */
static size_t format_now(char out[DATE_BYTES], const char *format)
{
    time_t now = time(NULL);
    struct tm local;
    locale_t hosts = lw_use_c_locale();
    size_t length = localtime_r(&now, &local) ? strftime(out, DATE_BYTES, format, &local) : 0;
    uselocale(hosts);
    return length;
}

static jinja_value strftime_now(jinja_machine *m, const jinja_call *call)
{
    jinja_text format = jinja_need_text(m, call->at[0]);
    char *date = jinja_alloc(m, DATE_BYTES, 1);
    size_t length = format_now(date, jinja_terminate(m, format));
    if (length == 0 && format.length > 0) {
        JINJA_LACK(m, "a date that is empty or has %d bytes or more is not supported", DATE_BYTES);
    }
    jinja_builder out = {0};
    jinja_put_piece(m, &out, (jinja_piece){date, length, jinja_origin(format)});
    return jinja_string(jinja_built(&out));
}

const jinja_builtin jinja_functions[] = {
    {"range", range, 0, {"start", "stop", "step"}}, {"dict", make_mapping, 0, {JINJA_ANY}},
    {"namespace", make_namespace, 0, {JINJA_ANY}},  {"raise_exception", raise_exception, 0, {"message"}},
    {"strftime_now", strftime_now, 0, {"format"}},  {0},
};
