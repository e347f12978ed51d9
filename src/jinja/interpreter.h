/* Running a parsed template. */
#ifndef LW_JINJA_INTERPRETER_H
#define LW_JINJA_INTERPRETER_H

#include "jinja/builtins/builtin.h"
#include "jinja/tree.h"

/* Each iteration of a loop, call of a macro and captured block has its own. An `if` has none. */
typedef struct jinja_scope {
    jinja_list names; /* names and values alternate */
    struct jinja_scope *outer;
} jinja_scope;

/* It lasts as long as the machine's memory, since a macro may hold on to it. */
jinja_scope *jinja_open_scope(jinja_machine *m, jinja_scope *outer);

/* What the statements print, as a rope. */
jinja_value jinja_capture(jinja_machine *m, jinja_scope *scope, const jinja_node *statements);

#endif
