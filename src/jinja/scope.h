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

/* What the statements print. */
jinja_text jinja_capture(jinja_machine *m, jinja_scope *scope, const jinja_node *statements);

#endif
