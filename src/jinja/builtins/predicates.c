/* What may follow `is`. Jinja calls them tests. */
#include "jinja/builtins/builtin.h"
#include "jinja/operators.h"

/* Sets of kinds. */
enum {
    NUMBERS = 1 << JINJA_BOOLEAN | 1 << JINJA_INTEGER | 1 << JINJA_REAL,
    SEQUENCES =
        1 << JINJA_UNDEFINED | 1 << JINJA_STRING | 1 << JINJA_LIST | 1 << JINJA_TUPLE | 1 << JINJA_MAPPING,
    ITERABLES = SEQUENCES | 1 << JINJA_VIEW | 1 << JINJA_GENERATOR | 1 << JINJA_LOOP,
    CALLABLES = 1 << JINJA_UNDEFINED | 1 << JINJA_LOOP | 1 << JINJA_MACRO | 1 << JINJA_FUNCTION
};

static jinja_value has_kind(jinja_machine *m, const jinja_call *call)
{
    (void)m;
    return jinja_boolean((call->variant & 1 << call->self.kind) != 0);
}

static jinja_value is_boolean(jinja_machine *m, const jinja_call *call)
{
    (void)m;
    return jinja_boolean(call->self.kind == JINJA_BOOLEAN && call->self.integer == call->variant);
}

static jinja_value other(jinja_machine *m, const jinja_call *call)
{
    if (!jinja_is_given(call->at[0])) {
        JINJA_FAIL(m, "a test lacks its argument");
    }
    return call->at[0];
}

static jinja_value is_related(jinja_machine *m, const jinja_call *call)
{
    return jinja_operate(m, (jinja_operator)call->variant, call->self, other(m, call));
}

/* Only for these is identity a matter of value. */
static jinja_value is_same(jinja_machine *m, const jinja_call *call)
{
    jinja_value wanted = other(m, call);
    if (wanted.kind != JINJA_NONE && wanted.kind != JINJA_BOOLEAN) {
        JINJA_LACK(m, "`sameas` with %s is not supported", jinja_kind_name(wanted));
    }
    return jinja_boolean(call->self.kind == wanted.kind && jinja_equal(m, call->self, wanted));
}

static jinja_value leaves(jinja_machine *m, jinja_value number, jinja_value divisor, int rest)
{
    return jinja_operate(m, JINJA_EQUAL, jinja_operate(m, JINJA_MODULO, number, divisor),
                         jinja_integer(rest));
}

static jinja_value has_parity(jinja_machine *m, const jinja_call *call)
{
    return leaves(m, call->self, jinja_integer(2), call->variant);
}

static jinja_value is_divisible(jinja_machine *m, const jinja_call *call)
{
    return leaves(m, call->self, other(m, call), 0);
}

const jinja_builtin jinja_predicates[] = {
    {"defined", has_kind, ~(1 << JINJA_UNDEFINED), {0}},
    {"undefined", has_kind, 1 << JINJA_UNDEFINED, {0}},
    {"none", has_kind, 1 << JINJA_NONE, {0}},
    {"boolean", has_kind, 1 << JINJA_BOOLEAN, {0}},
    {"integer", has_kind, 1 << JINJA_INTEGER, {0}},
    {"float", has_kind, 1 << JINJA_REAL, {0}},
    {"number", has_kind, NUMBERS, {0}},
    {"string", has_kind, 1 << JINJA_STRING, {0}},
    {"mapping", has_kind, 1 << JINJA_MAPPING, {0}},
    {"sequence", has_kind, SEQUENCES, {0}},
    {"iterable", has_kind, ITERABLES, {0}},
    {"callable", has_kind, CALLABLES, {0}},
    {"true", is_boolean, 1, {0}},
    {"false", is_boolean, 0, {0}},
    {"sameas", is_same, 0, {"other"}},
    {"odd", has_parity, 1, {0}},
    {"even", has_parity, 0, {0}},
    {"divisibleby", is_divisible, 0, {"num"}},
    {"in", is_related, JINJA_IN, {"seq"}},
    {"==", is_related, JINJA_EQUAL, {"b"}},
    {"eq", is_related, JINJA_EQUAL, {"b"}},
    {"equalto", is_related, JINJA_EQUAL, {"b"}},
    {"!=", is_related, JINJA_UNEQUAL, {"b"}},
    {"ne", is_related, JINJA_UNEQUAL, {"b"}},
    {"<", is_related, JINJA_LESS, {"b"}},
    {"lt", is_related, JINJA_LESS, {"b"}},
    {"lessthan", is_related, JINJA_LESS, {"b"}},
    {"<=", is_related, JINJA_AT_MOST, {"b"}},
    {"le", is_related, JINJA_AT_MOST, {"b"}},
    {">", is_related, JINJA_GREATER, {"b"}},
    {"gt", is_related, JINJA_GREATER, {"b"}},
    {"greaterthan", is_related, JINJA_GREATER, {"b"}},
    {">=", is_related, JINJA_AT_LEAST, {"b"}},
    {"ge", is_related, JINJA_AT_LEAST, {"b"}},
    {0},
};
