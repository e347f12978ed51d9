/* The values of expressions, and what statements do. */
#include "jinja/interpreter.h"

#include "jinja/print.h"

static jinja_value evaluate(jinja_machine *m, jinja_scope *scope, const jinja_node *expression);
static jinja_value evaluate_lazily(jinja_machine *m, jinja_scope *scope, const jinja_node *expression);

static jinja_value flatten(jinja_machine *m, jinja_value value)
{
    return value.kind == JINJA_ROPE ? jinja_string(jinja_rope_flatten(m, value.rope)) : value;
}

static void print_to(jinja_machine *m, jinja_rope *out, jinja_value value)
{
    if (value.kind == JINJA_ROPE) {
        jinja_rope_add_rope(m, out, value.rope);
    } else {
        jinja_rope_add(m, out, jinja_print(m, value));
    }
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
            jinja_value key = evaluate(m, scope, item->parts[0]);
            jinja_assign(m, &list, key, evaluate(m, scope, item->parts[1]));
        } else {
            jinja_push(m, &list, evaluate(m, scope, item));
        }
    }
    return jinja_collection(node->value.kind, list);
}

static jinja_arguments gather(jinja_machine *m, jinja_scope *scope, const jinja_node *argument)
{
    jinja_arguments given = {0};
    for (; argument; argument = argument->next) {
        if (argument->kind == JINJA_NODE_KEYWORD) {
            jinja_assign(m, &given.keywords, argument->value, evaluate(m, scope, argument->parts[0]));
        } else {
            jinja_push(m, &given.positional, evaluate(m, scope, argument));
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
            value = evaluate(m, scope, parameter->parts[0]);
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
        bounds[i] = node->parts[i + 1] ? evaluate(m, scope, node->parts[i + 1]) : jinja_none();
    }
    return jinja_slice(m, owner, bounds);
}

static jinja_value combine(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_value left)
{
    if (node->op == JINJA_AND || node->op == JINJA_OR) {
        return jinja_truth(left) == (node->op == JINJA_OR) ? left : evaluate(m, scope, node->parts[1]);
    }
    return jinja_operate(m, node->op, left, evaluate(m, scope, node->parts[1]));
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
    jinja_value left = evaluate_lazily(m, scope, node->parts[0]);
    jinja_value right = evaluate_lazily(m, scope, node->parts[1]);
    if (!is_plain_string(left) || !is_plain_string(right)) {
        return jinja_operate(m, node->op, flatten(m, left), flatten(m, right));
    }
    /* In a + b + c, nothing else has seen the first sum's rope. */
    jinja_value sum = left;
    if (left.kind != JINJA_ROPE || !is_sum(node->parts[0])) {
        sum = (jinja_value){.kind = JINJA_ROPE, .rope = jinja_alloc(m, 1, sizeof(jinja_rope))};
        print_to(m, sum.rope, left);
    }
    print_to(m, sum.rope, right);
    return sum;
}

/* a < b < c means a < b and b < c. */
static bool compare(jinja_machine *m, jinja_scope *scope, const jinja_node *relation, jinja_value left)
{
    for (; relation; relation = relation->next) {
        jinja_value right = evaluate(m, scope, relation->parts[0]);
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
        return jinja_item(m, first, evaluate(m, scope, node->parts[1]));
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
        return chosen ? evaluate_lazily(m, scope, chosen) : jinja_undefined(jinja_own(""));
    }
    }
}

/* A string may come as a rope, which can only be printed, or be given a name in a scope. */
static jinja_value evaluate_lazily(jinja_machine *m, jinja_scope *scope, const jinja_node *expression)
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
        value = apply(m, scope, expression, evaluate(m, scope, expression->parts[0]));
    }
    jinja_leave(m);
    m->line = outer_line;
    return value;
}

static jinja_value evaluate(jinja_machine *m, jinja_scope *scope, const jinja_node *expression)
{
    return flatten(m, evaluate_lazily(m, scope, expression));
}

typedef enum flow {
    FLOW_ON,
    FLOW_CONTINUE,
    FLOW_BREAK
} flow;

static flow execute(jinja_machine *m, jinja_scope *scope, const jinja_node *statements, jinja_rope *out);

jinja_scope *jinja_open_scope(jinja_machine *m, jinja_scope *outer)
{
    jinja_scope *scope = jinja_alloc(m, 1, sizeof *scope);
    scope->outer = outer;
    return scope;
}

static void store(jinja_machine *m, jinja_scope *scope, const jinja_node *target, jinja_value value)
{
    if (target->kind == JINJA_NODE_NAME) {
        jinja_assign(m, &scope->names, target->value, value);
        return;
    }
    if (target->kind == JINJA_NODE_ATTRIBUTE) {
        jinja_value owner = evaluate(m, scope, target->parts[0]);
        if (owner.kind != JINJA_NAMESPACE) {
            jinja_reject(m, owner, "a namespace");
        }
        jinja_assign(m, owner.names, target->value, value);
        return;
    }
    jinja_list list = jinja_iterate(m, value);
    size_t used = 0;
    for (target = target->parts[0]; target && used < list.count; target = target->next) {
        store(m, scope, target, list.items[used++]);
    }
    if (target || used < list.count) {
        JINJA_FAIL(m, "there are too %s values to unpack", target ? "few" : "many");
    }
}

static void execute_set(jinja_machine *m, jinja_scope *scope, const jinja_node *node)
{
    bool is_name = node->parts[0]->kind == JINJA_NODE_NAME;
    store(m, scope, node->parts[0], (is_name ? evaluate_lazily : evaluate)(m, scope, node->parts[1]));
}

static flow execute_if(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_rope *out)
{
    for (const jinja_node *branch = node->parts[0]; branch; branch = branch->next) {
        if (!branch->parts[0] || jinja_truth(evaluate(m, scope, branch->parts[0]))) {
            return execute(m, scope, branch->parts[1], out);
        }
    }
    return FLOW_ON;
}

/* Nothing that one iteration of a loop sets is seen by the next. */
static void begin_iteration(jinja_machine *m, jinja_scope *inner, const jinja_node *node, jinja_value item)
{
    m->line = node->line;
    inner->names.count = 0;
    store(m, inner, node->parts[0], item);
}

static jinja_list choose_items(jinja_machine *m, jinja_scope *inner, const jinja_node *node)
{
    jinja_list all = jinja_iterate(m, evaluate(m, inner->outer, node->parts[1]));
    if (!node->parts[2]) {
        return all;
    }
    jinja_list chosen = {0};
    for (size_t i = 0; i < all.count; i++) {
        begin_iteration(m, inner, node, all.items[i]);
        if (jinja_truth(evaluate(m, inner, node->parts[2]))) {
            jinja_push(m, &chosen, all.items[i]);
        }
    }
    return chosen;
}

static flow execute_for(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_rope *out)
{
    jinja_scope *inner = jinja_open_scope(m, scope);
    jinja_loop *loop = jinja_alloc(m, 1, sizeof *loop);
    loop->list = choose_items(m, inner, node);
    bool completed = false; /* as in jinja2, `else` runs unless some iteration got to its end */
    flow last = FLOW_ON;
    for (size_t i = 0; i < loop->list.count && last != FLOW_BREAK; i++) {
        loop->index = i;
        begin_iteration(m, inner, node, loop->list.items[i]);
        jinja_assign(m, &inner->names, jinja_word("loop"), (jinja_value){.kind = JINJA_LOOP, .loop = loop});
        last = execute(m, inner, node->parts[3], out);
        completed = completed || last == FLOW_ON;
    }
    return completed ? FLOW_ON : execute(m, jinja_open_scope(m, scope), node->parts[4], out);
}

static flow execute_one(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_rope *out)
{
    m->line = node->line;
    switch (node->kind) {
    case JINJA_NODE_PRINT:
        print_to(m, out, evaluate_lazily(m, scope, node->parts[0]));
        return FLOW_ON;
    case JINJA_NODE_SET:
        execute_set(m, scope, node);
        return FLOW_ON;
    case JINJA_NODE_MACRO:
        jinja_assign(m, &scope->names, node->value,
                     (jinja_value){.kind = JINJA_MACRO, .macro = {node, scope}});
        return FLOW_ON;
    case JINJA_NODE_IF:
        return execute_if(m, scope, node, out);
    case JINJA_NODE_FOR:
        return execute_for(m, scope, node, out);
    default:
        return node->kind == JINJA_NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
}

static flow execute(jinja_machine *m, jinja_scope *scope, const jinja_node *statements, jinja_rope *out)
{
    jinja_enter(m);
    flow last = FLOW_ON;
    for (; statements && last == FLOW_ON; statements = statements->next) {
        last = execute_one(m, scope, statements, out);
    }
    jinja_leave(m);
    return last;
}

jinja_value jinja_capture(jinja_machine *m, jinja_scope *scope, const jinja_node *statements)
{
    jinja_rope *out = jinja_alloc(m, 1, sizeof *out);
    (void)execute(m, scope, statements, out);
    return (jinja_value){.kind = JINJA_ROPE, .rope = out};
}
