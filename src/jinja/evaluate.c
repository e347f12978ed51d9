/* The values of expressions. */
#include "jinja/scope.h"

static jinja_value flatten(jinja_machine *m, jinja_value value)
{
    return value.kind == JINJA_ROPE ? jinja_string(jinja_rope_flatten(m, value.rope)) : value;
}

static jinja_value look_up_name(jinja_machine *m, const jinja_scope *scope, jinja_value name)
{
    for (; scope; scope = scope->outer) {
        const jinja_value *found = jinja_look_up(m, scope->names, name);
        if (found) {
            return *found;
        }
    }
    const jinja_builtin *function = jinja_find_builtin(jinja_functions, name.text);
    return function ? (jinja_value){.kind = JINJA_FUNCTION, .function = {function, NULL}}
                    : jinja_undefined(name.text);
}

static jinja_value collect(jinja_machine *m, jinja_scope *scope, const jinja_node *node)
{
    jinja_list list = {0};
    for (const jinja_node *item = node->parts[0]; item; item = item->next) {
        if (item->kind == JINJA_NODE_PAIR) {
            jinja_value key = jinja_evaluate(m, scope, item->parts[0]);
            jinja_assign(m, &list, key, jinja_evaluate(m, scope, item->parts[1]));
        } else {
            jinja_push(m, &list, jinja_evaluate(m, scope, item));
        }
    }
    return jinja_collection(node->value.kind, list);
}

static jinja_arguments gather(jinja_machine *m, jinja_scope *scope, const jinja_node *argument)
{
    jinja_arguments given = {0};
    for (; argument; argument = argument->next) {
        if (argument->kind == JINJA_NODE_KEYWORD) {
            jinja_assign(m, &given.keywords, argument->value, jinja_evaluate(m, scope, argument->parts[0]));
        } else {
            jinja_push(m, &given.positional, jinja_evaluate(m, scope, argument));
        }
    }
    return given;
}

static jinja_value call_macro(jinja_machine *m, jinja_value macro, jinja_arguments given)
{
    const jinja_node *node = macro.macro.node;
    jinja_scope *scope = jinja_open_scope(m, macro.macro.scope);
    size_t used = 0;
    for (const jinja_node *parameter = node->parts[0]; parameter; parameter = parameter->next) {
        const jinja_value *argument = used < given.positional.count
                                          ? &given.positional.items[used]
                                          : jinja_look_up(m, given.keywords, parameter->value);
        jinja_value value = argument ? *argument : jinja_undefined(parameter->value.text);
        if (!argument && parameter->parts[0]) {
            value = jinja_evaluate(m, scope, parameter->parts[0]);
        }
        jinja_assign(m, &scope->names, parameter->value, value);
        used += argument != NULL;
    }
    if (used < given.positional.count + given.keywords.count / 2) {
        JINJA_LACK(m, "more arguments than the macro `%.60s` has parameters are not supported",
                   node->value.text.bytes);
    }
    return jinja_capture(m, scope, node->parts[1]);
}

static jinja_value call(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_value callee)
{
    const jinja_node *named = node->parts[0];
    if (callee.kind == JINJA_UNDEFINED &&
        (named->kind == JINJA_NODE_NAME || named->kind == JINJA_NODE_ATTRIBUTE)) {
        JINJA_LACK(m, "the %s `%.60s` is not supported",
                   named->kind == JINJA_NODE_NAME ? "function" : "method", named->value.text.bytes);
    }
    jinja_arguments given = gather(m, scope, node->parts[1]);
    if (callee.kind == JINJA_MACRO) {
        return call_macro(m, callee, given);
    }
    if (callee.kind != JINJA_FUNCTION) {
        jinja_reject(m, callee, "a function");
    }
    const jinja_value *self = callee.function.self;
    return jinja_invoke(m, callee.function.builtin, self ? *self : jinja_none(), given);
}

static jinja_value slice(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_value owner)
{
    jinja_value bounds[3];
    for (size_t i = 0; i < LW_COUNT(bounds); i++) {
        bounds[i] = node->parts[i + 1] ? jinja_evaluate(m, scope, node->parts[i + 1]) : jinja_none();
    }
    return jinja_slice(m, owner, bounds);
}

static jinja_value combine(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_value left)
{
    if (node->op == JINJA_AND || node->op == JINJA_OR) {
        return jinja_truth(left) == (node->op == JINJA_OR) ? left : jinja_evaluate(m, scope, node->parts[1]);
    }
    return jinja_operate(m, node->op, left, jinja_evaluate(m, scope, node->parts[1]));
}

static bool is_sum(const jinja_node *node)
{
    return node->kind == JINJA_NODE_BINARY && (node->op == JINJA_ADD || node->op == JINJA_JOIN);
}

static bool is_plain_string(jinja_value value)
{
    return value.kind == JINJA_ROPE || (value.kind == JINJA_STRING && !value.is_markup);
}

static jinja_value add_up(jinja_machine *m, jinja_scope *scope, const jinja_node *node)
{
    jinja_value left = jinja_evaluate_lazily(m, scope, node->parts[0]);
    jinja_value right = jinja_evaluate_lazily(m, scope, node->parts[1]);
    if (!is_plain_string(left) || !is_plain_string(right)) {
        return jinja_operate(m, node->op, flatten(m, left), flatten(m, right));
    }
    /* In a + b + c, nothing else has seen the first sum's rope. */
    jinja_value sum = left;
    if (left.kind != JINJA_ROPE || !is_sum(node->parts[0])) {
        sum = (jinja_value){.kind = JINJA_ROPE, .rope = jinja_alloc(m, 1, sizeof(jinja_rope))};
        jinja_print_to(m, sum.rope, left);
    }
    jinja_print_to(m, sum.rope, right);
    return sum;
}

/* a < b < c means a < b and b < c. */
static bool compare(jinja_machine *m, jinja_scope *scope, const jinja_node *relation, jinja_value left)
{
    for (; relation; relation = relation->next) {
        jinja_value right = jinja_evaluate(m, scope, relation->parts[0]);
        if (!jinja_truth(jinja_operate(m, relation->op, left, right))) {
            return false;
        }
        left = right;
    }
    return true;
}

/* For the many kinds of node that begin by evaluating their first part. */
static jinja_value apply(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_value first)
{
    switch (node->kind) {
    case JINJA_NODE_ATTRIBUTE:
        return jinja_attribute(m, first, node->value);
    case JINJA_NODE_ITEM:
        return jinja_item(m, first, jinja_evaluate(m, scope, node->parts[1]));
    case JINJA_NODE_SLICE:
        return slice(m, scope, node, first);
    case JINJA_NODE_CALL:
        return call(m, scope, node, first);
    case JINJA_NODE_FILTER:
        return jinja_filter(m, node->value.text, first, gather(m, scope, node->parts[1]));
    case JINJA_NODE_TEST:
        return jinja_test(m, node->value.text, first, gather(m, scope, node->parts[1]));
    case JINJA_NODE_NOT:
        return jinja_boolean(!jinja_truth(first));
    case JINJA_NODE_SIGN:
        return jinja_operate(m, JINJA_MULTIPLY, jinja_negate(m, first),
                             jinja_integer(node->op == JINJA_ADD ? -1 : 1));
    case JINJA_NODE_BINARY:
        return combine(m, scope, node, first);
    case JINJA_NODE_COMPARISON:
        return jinja_boolean(compare(m, scope, node->parts[1], first));
    default: {
        const jinja_node *chosen = node->parts[jinja_truth(first) ? 1 : 2];
        return chosen ? jinja_evaluate_lazily(m, scope, chosen) : jinja_undefined(jinja_own(""));
    }
    }
}

jinja_value jinja_evaluate_lazily(jinja_machine *m, jinja_scope *scope, const jinja_node *expression)
{
    unsigned outer_line = m->line;
    m->line = expression->line;
    jinja_enter(m);
    jinja_value value = expression->value;
    if (expression->kind == JINJA_NODE_NAME) {
        value = look_up_name(m, scope, expression->value);
    } else if (expression->kind == JINJA_NODE_COLLECTION) {
        value = collect(m, scope, expression);
    } else if (expression->kind == JINJA_NODE_CAPTURE) {
        value = jinja_capture(m, jinja_open_scope(m, scope), expression->parts[0]);
    } else if (is_sum(expression)) {
        value = add_up(m, scope, expression);
    } else if (expression->kind != JINJA_NODE_CONSTANT) {
        value = apply(m, scope, expression, jinja_evaluate(m, scope, expression->parts[0]));
    }
    jinja_leave(m);
    m->line = outer_line;
    return value;
}

jinja_value jinja_evaluate(jinja_machine *m, jinja_scope *scope, const jinja_node *expression)
{
    return flatten(m, jinja_evaluate_lazily(m, scope, expression));
}
