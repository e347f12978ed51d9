#include "jinja/operators.h"

#include <math.h>

#include "jinja/builtins/builtin.h"
#include "jinja/print.h"

jinja_value jinja_finite(jinja_machine *m, double real)
{
    if (!isfinite(real)) {
        JINJA_LACK(m, "numbers that are not finite are not supported");
    }
    return jinja_real(real);
}

/* Python rounds a quotient down, so a remainder has the divisor's sign. */
static double real_result(jinja_operator op, double a, double b)
{
    if (op == JINJA_FLOOR_DIVIDE || op == JINJA_MODULO) {
        double rest = fmod(a, b);
        bool is_over = rest != 0 && (rest < 0) != (b < 0);
        return op == JINJA_MODULO ? copysign(is_over ? rest + b : rest, b)
                                  : copysign(round((a - rest) / b) - is_over, a / b);
    }
    switch (op) {
    case JINJA_ADD:
        return a + b;
    case JINJA_SUBTRACT:
        return a - b;
    case JINJA_MULTIPLY:
        return a * b;
    case JINJA_DIVIDE:
        return a / b;
    default:
        return pow(a, b);
    }
}

/* These return true if the result does not fit. */
static bool raise_to(int64_t *out, int64_t base, int64_t exponent)
{
    for (*out = 1; exponent > 0; exponent /= 2) {
        if ((exponent % 2 == 1 && __builtin_mul_overflow(*out, base, out)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base))) {
            return true;
        }
    }
    return false;
}

static bool whole_result(int64_t *out, jinja_operator op, int64_t a, int64_t b)
{
    switch (op) {
    case JINJA_ADD:
        return __builtin_add_overflow(a, b, out);
    case JINJA_SUBTRACT:
        return __builtin_sub_overflow(a, b, out);
    case JINJA_MULTIPLY:
        return __builtin_mul_overflow(a, b, out);
    case JINJA_POWER:
        return raise_to(out, a, b);
    default:
        break;
    }
    if (a == INT64_MIN && b == -1) {
        return true;
    }
    bool is_over = a % b != 0 && (a < 0) != (b < 0);
    *out = op == JINJA_MODULO ? a % b + (is_over ? b : 0) : a / b - is_over;
    return false;
}

static jinja_value calculate(jinja_machine *m, jinja_operator op, jinja_value a, jinja_value b)
{
    if (!jinja_is_number(a) || !jinja_is_number(b)) {
        jinja_reject(m, jinja_is_number(a) ? b : a, "a number");
    }
    if ((op == JINJA_DIVIDE || op == JINJA_FLOOR_DIVIDE || op == JINJA_MODULO) && !jinja_truth(b)) {
        JINJA_FAIL(m, "division by zero");
    }
    if (a.kind == JINJA_REAL || b.kind == JINJA_REAL || op == JINJA_DIVIDE ||
        (op == JINJA_POWER && b.integer < 0)) {
        return jinja_finite(m, real_result(op, jinja_as_real(a), jinja_as_real(b)));
    }
    int64_t result = 0;
    if (whole_result(&result, op, a.integer, b.integer)) {
        JINJA_LACK(m, "integers of more than 64 bits are not supported");
    }
    return jinja_integer(result);
}

jinja_value jinja_negate(jinja_machine *m, jinja_value number)
{
    return calculate(m, JINJA_MULTIPLY, number, jinja_integer(-1));
}

static void extend(jinja_machine *m, jinja_list *list, jinja_list more)
{
    for (size_t i = 0; i < more.count; i++) {
        jinja_push(m, list, more.items[i]);
    }
}

static jinja_value add(jinja_machine *m, jinja_value a, jinja_value b)
{
    if (a.kind == JINJA_STRING) {
        jinja_text right = jinja_need_text(m, b);
        bool is_markup = a.is_markup || b.is_markup;
        jinja_text sum = is_markup ? jinja_concatenate(m, jinja_print_html(m, a), jinja_print_html(m, b))
                                   : jinja_concatenate(m, a.text, right);
        return (jinja_value){.kind = JINJA_STRING, .is_markup = is_markup, .text = sum};
    }
    if (!jinja_is_array(a)) {
        return calculate(m, JINJA_ADD, a, b);
    }
    if (b.kind != a.kind) {
        jinja_reject(m, b, jinja_kind_name(a));
    }
    /* Room that no sum has taken is still zeros. Using it makes adding again and again take linear time. */
    jinja_list both = a.list;
    if (both.count < both.capacity && jinja_is_given(both.items[both.count])) {
        both.capacity = both.count;
    }
    extend(m, &both, b.list);
    return jinja_collection(a.kind, both);
}

static bool can_repeat(jinja_value value)
{
    return value.kind == JINJA_STRING || jinja_is_array(value);
}

static jinja_value repeat(jinja_machine *m, jinja_value value, jinja_value times)
{
    jinja_builder text = {0};
    jinja_list list = {0};
    for (int64_t left = jinja_need_whole(m, times); left > 0; left--) {
        jinja_spend(m, 1);
        if (value.kind == JINJA_STRING) {
            jinja_put(m, &text, value.text);
        } else {
            extend(m, &list, value.list);
        }
    }
    return value.kind == JINJA_STRING ? jinja_string(jinja_built(&text)) : jinja_collection(value.kind, list);
}

static bool contains(jinja_machine *m, jinja_value whole, jinja_value part)
{
    if (whole.kind == JINJA_STRING) {
        return jinja_find(m, whole.text, jinja_need_text(m, part), 0) != JINJA_NOWHERE;
    }
    if (whole.kind == JINJA_MAPPING) {
        jinja_need_key(m, part);
        return jinja_look_up(m, whole.list, part) != NULL;
    }
    jinja_list list = jinja_iterate(m, whole);
    for (size_t i = 0; i < list.count; i++) {
        jinja_spend(m, 1);
        if (jinja_equal(m, list.items[i], part)) {
            return true;
        }
    }
    return false;
}

static bool relate(jinja_machine *m, jinja_operator op, jinja_value a, jinja_value b)
{
    switch (op) {
    case JINJA_EQUAL:
    case JINJA_UNEQUAL:
        return jinja_equal(m, a, b) == (op == JINJA_EQUAL);
    case JINJA_LESS:
    case JINJA_AT_LEAST:
        return (jinja_compare(m, a, b) < 0) == (op == JINJA_LESS);
    case JINJA_GREATER:
    case JINJA_AT_MOST:
        return (jinja_compare(m, a, b) > 0) == (op == JINJA_GREATER);
    default:
        return contains(m, b, a) == (op == JINJA_IN);
    }
}

jinja_value jinja_operate(jinja_machine *m, jinja_operator op, jinja_value a, jinja_value b)
{
    if (op >= JINJA_EQUAL) {
        return jinja_boolean(relate(m, op, a, b));
    }
    if (op == JINJA_JOIN) {
        return jinja_string(jinja_concatenate(m, jinja_print(m, a), jinja_print(m, b)));
    }
    if (op == JINJA_MULTIPLY && (can_repeat(a) || can_repeat(b))) {
        return can_repeat(a) ? repeat(m, a, b) : repeat(m, b, a);
    }
    if (op == JINJA_MODULO && a.kind == JINJA_STRING) {
        JINJA_LACK(m, "formatting a string with `%%` is not supported");
    }
    return op == JINJA_ADD ? add(m, a, b) : calculate(m, op, a, b);
}
