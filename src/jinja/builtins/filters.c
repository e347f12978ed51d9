/* The filters of strings, numbers and values of any kind. */
#include <math.h>

#include "jinja/builtins/builtin.h"
#include "jinja/lexer.h"
#include "jinja/operators.h"
#include "jinja/print.h"

static jinja_value to_string(jinja_machine *m, const jinja_call *call)
{
    jinja_value string = jinja_string(jinja_print(m, call->self));
    string.is_markup = call->self.is_markup || call->variant;
    return string;
}

static jinja_value escape(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = jinja_print_html(m, to_string(m, call));
    return (jinja_value){.kind = JINJA_STRING, .is_markup = true, .text = text};
}

static jinja_value change_case(jinja_machine *m, const jinja_call *call)
{
    return jinja_string(jinja_change_case(m, jinja_print(m, call->self), (jinja_case)call->variant));
}

static jinja_value replace(jinja_machine *m, const jinja_call *call)
{
    jinja_call strings = *call;
    strings.self = jinja_string(jinja_print(m, call->self));
    for (size_t i = 0; i < 2; i++) {
        if (jinja_is_given(call->at[i])) {
            strings.at[i] = jinja_string(jinja_print(m, call->at[i]));
        }
    }
    return jinja_replace_method(m, &strings);
}

/* A string, or a number of spaces. */
static jinja_text read_indent(jinja_machine *m, jinja_value width)
{
    return width.kind == JINJA_STRING ? width.text
                                      : jinja_operate(m, JINJA_MULTIPLY, jinja_word(" "), width).text;
}

static jinja_value indent(jinja_machine *m, const jinja_call *call)
{
    jinja_text margin = read_indent(m, jinja_is_given(call->at[0]) ? call->at[0] : jinja_integer(4));
    jinja_text text = jinja_concatenate(m, jinja_need_text(m, call->self), jinja_own("\n"));
    jinja_list lines = jinja_split_lines(m, text);
    jinja_builder out = {0};
    for (size_t i = 0; i < lines.count; i++) {
        jinja_text line = lines.items[i].text;
        if (i > 0) { /* this stands for the break before the line */
            size_t origin = jinja_piece_at(text, line.offset - 1).origin;
            jinja_put_code(m, &out, '\n', origin);
        }
        if (i == 0 ? jinja_truth(call->at[1]) : line.length > 0 || jinja_truth(call->at[2])) {
            jinja_put(m, &out, margin);
        }
        jinja_put(m, &out, line);
    }
    return jinja_string(jinja_built(&out));
}

static jinja_value to_json(jinja_machine *m, const jinja_call *call)
{
    jinja_json_style style = {.ensure_ascii = jinja_truth(call->at[0]),
                              .sort_keys = jinja_truth(call->at[3]),
                              .comma = jinja_own(", "),
                              .colon = jinja_own(": ")};
    jinja_text margin = {0};
    if (jinja_is_set(call->at[1])) {
        margin = read_indent(m, call->at[1]);
        style.indent = &margin;
        style.comma = jinja_own(",");
    }
    if (jinja_is_set(call->at[2])) {
        jinja_list separators = jinja_iterate(m, call->at[2]);
        if (separators.count != 2) {
            JINJA_FAIL(m, "`tojson` needs two separators");
        }
        style.comma = jinja_need_text(m, separators.items[0]);
        style.colon = jinja_need_text(m, separators.items[1]);
    }
    return jinja_string(jinja_print_json(m, call->self, &style));
}

static jinja_value fall_back(jinja_machine *m, const jinja_call *call)
{
    (void)m;
    if (call->self.kind != JINJA_UNDEFINED && (!jinja_truth(call->at[1]) || jinja_truth(call->self))) {
        return call->self;
    }
    return jinja_is_given(call->at[0]) ? call->at[0] : jinja_word("");
}

/* None if the text is not a number. */
static jinja_value parse_number(jinja_machine *m, jinja_text text)
{
    jinja_scan(m, text.length);
    text = jinja_strip(text, JINJA_BOTH, NULL);
    size_t sign = text.length > 0 && (text.bytes[0] == '-' || text.bytes[0] == '+');
    jinja_value number = jinja_none();
    if (sign + jinja_read_number(&number, m, jinja_part(text, sign, text.length)) != text.length) {
        return jinja_none();
    }
    return jinja_is_number(number) && text.bytes[0] == '-' ? jinja_negate(m, number) : number;
}

static jinja_value to_number(jinja_machine *m, const jinja_call *call)
{
    if (call->self.kind == JINJA_UNDEFINED) {
        jinja_reject(m, call->self, "a number");
    }
    jinja_value number = call->self.kind == JINJA_STRING ? parse_number(m, call->self.text) : call->self;
    if (!jinja_is_number(number)) {
        if (jinja_is_given(call->at[0])) {
            return call->at[0];
        }
        number = jinja_integer(0);
    }
    if (call->variant == JINJA_REAL) {
        return jinja_real(jinja_as_real(number));
    }
    if (number.kind == JINJA_REAL && fabs(number.real) >= 0x1p63) {
        JINJA_LACK(m, "integers of more than 64 bits are not supported");
    }
    return jinja_integer(number.kind == JINJA_REAL ? (int64_t)number.real : number.integer);
}

static jinja_value absolute(jinja_machine *m, const jinja_call *call)
{
    jinja_value negated = jinja_negate(m, call->self);
    return signbit(jinja_as_real(negated)) ? jinja_negate(m, negated) : negated;
}

const jinja_builtin jinja_value_filters[] = {
    {"string", to_string, false, {0}},
    {"safe", to_string, true, {0}},
    {"escape", escape, false, {0}},
    {"e", escape, false, {0}},
    {"trim", jinja_strip_method, JINJA_BOTH, {"chars"}},
    {"lower", change_case, JINJA_LOWER, {0}},
    {"upper", change_case, JINJA_UPPER, {0}},
    {"capitalize", change_case, JINJA_CAPITAL, {0}},
    {"title", change_case, JINJA_SPACED_TITLE, {0}},
    {"replace", replace, 0, {"old", "new", "count"}},
    {"indent", indent, 0, {"width", "first", "blank"}},
    {"tojson", to_json, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"default", fall_back, 0, {"default_value", "boolean"}},
    {"d", fall_back, 0, {"default_value", "boolean"}},
    {"int", to_number, JINJA_INTEGER, {"default"}},
    {"float", to_number, JINJA_REAL, {"default"}},
    {"abs", absolute, 0, {0}},
    {0},
};
