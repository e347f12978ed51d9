/* What statements do. */
#include "jinja/print.h"
#include "jinja/scope.h"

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
        jinja_value owner = jinja_evaluate(m, scope, target->parts[0]);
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
    store(m, scope, node->parts[0],
          (is_name ? jinja_evaluate_lazily : jinja_evaluate)(m, scope, node->parts[1]));
}

void jinja_print_to(jinja_machine *m, jinja_rope *out, jinja_value value)
{
    if (value.kind == JINJA_ROPE) {
        jinja_rope_add_rope(m, out, value.rope);
    } else {
        jinja_rope_add(m, out, jinja_print(m, value));
    }
}

static flow execute_if(jinja_machine *m, jinja_scope *scope, const jinja_node *node, jinja_rope *out)
{
    for (const jinja_node *branch = node->parts[0]; branch; branch = branch->next) {
        if (!branch->parts[0] || jinja_truth(jinja_evaluate(m, scope, branch->parts[0]))) {
            return execute(m, scope, branch->parts[1], out);
        }
    }
    return FLOW_ON;
}

/* Nothing that one turn of a loop sets is seen by the next. */
static void begin_turn(jinja_machine *m, jinja_scope *inner, const jinja_node *node, jinja_value item)
{
    m->line = node->line;
    inner->names.count = 0;
    store(m, inner, node->parts[0], item);
}

static jinja_list choose_items(jinja_machine *m, jinja_scope *inner, const jinja_node *node)
{
    jinja_list all = jinja_iterate(m, jinja_evaluate(m, inner->outer, node->parts[1]));
    if (!node->parts[2]) {
        return all;
    }
    jinja_list chosen = {0};
    for (size_t i = 0; i < all.count; i++) {
        begin_turn(m, inner, node, all.items[i]);
        if (jinja_truth(jinja_evaluate(m, inner, node->parts[2]))) {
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
    bool completed = false; /* as in jinja2, `else` runs unless some turn got to its end */
    flow last = FLOW_ON;
    for (size_t i = 0; i < loop->list.count && last != FLOW_BREAK; i++) {
        loop->index = i;
        begin_turn(m, inner, node, loop->list.items[i]);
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
        jinja_print_to(m, out, jinja_evaluate_lazily(m, scope, node->parts[0]));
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
