/* What the operators, dots and brackets of an expression do. */
#ifndef LW_JINJA_OPERATORS_H
#define LW_JINJA_OPERATORS_H

#include "jinja/value.h"

typedef enum jinja_operator {
    JINJA_ADD,
    JINJA_SUBTRACT,
    JINJA_MULTIPLY,
    JINJA_DIVIDE,
    JINJA_FLOOR_DIVIDE,
    JINJA_MODULO,
    JINJA_POWER,
    JINJA_JOIN,
    JINJA_EQUAL,
    JINJA_UNEQUAL,
    JINJA_LESS,
    JINJA_AT_MOST,
    JINJA_GREATER,
    JINJA_AT_LEAST,
    JINJA_IN,
    JINJA_NOT_IN,
    JINJA_AND, /* these two are the evaluator's, since they may skip their right side */
    JINJA_OR
} jinja_operator;

jinja_value jinja_operate(jinja_machine *m, jinja_operator op, jinja_value a, jinja_value b);
jinja_value jinja_negate(jinja_machine *m, jinja_value number);

/* Fails for what is not finite. */
jinja_value jinja_finite(jinja_machine *m, double real);

/* value.name and value[key]. Each falls back on the other, and then is undefined. */
jinja_value jinja_attribute(jinja_machine *m, jinja_value value, jinja_value name);
jinja_value jinja_item(jinja_machine *m, jinja_value value, jinja_value key);

/* value[start:stop:step], where each bound may be none. */
jinja_value jinja_slice(jinja_machine *m, jinja_value value, const jinja_value bounds[3]);

#endif
