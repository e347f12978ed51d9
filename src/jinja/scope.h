/* Running a parsed template. */
#ifndef LW_JINJA_SCOPE_H
#define LW_JINJA_SCOPE_H

#include "jinja/builtin.h"
#include "jinja/tree.h"

/* Each turn of a loop, call of a macro and captured block has its own. An `if` has none. */
typedef struct jinja_scope {
    jinja_list names; /* names and values alternate */
    struct jinja_scope *outer;
} jinja_scope;

/* It lasts as long as the machine's memory, since a macro may hold on to it. */
jinja_scope *jinja_open_scope(jinja_machine *m, jinja_scope *outer);

jinja_value jinja_evaluate(jinja_machine *m, jinja_scope *scope, const jinja_node *expression);

/* The same, but a string may come as a rope. That can only be printed, or be given a name in a scope. */
jinja_value jinja_evaluate_lazily(jinja_machine *m, jinja_scope *scope, const jinja_node *expression);
void jinja_print_to(jinja_machine *m, jinja_rope *out, jinja_value value);

/* What the statements print, as a rope. */
jinja_value jinja_capture(jinja_machine *m, jinja_scope *scope, const jinja_node *statements);

#endif
