/* Filters, tests, methods and functions. Each is a row in a table, and a C function. */
#ifndef LW_JINJA_BUILTINS_BUILTIN_H
#define LW_JINJA_BUILTINS_BUILTIN_H

#include "base/numbers.h"
#include "jinja/value.h"

enum {
    JINJA_MAX_PARAMETERS = 4
};

typedef struct jinja_arguments {
    jinja_list positional;
    jinja_list keywords; /* names and values alternate */
} jinja_arguments;

typedef struct jinja_call {
    jinja_value self; /* what is filtered or tested, or the owner of a method */
    jinja_arguments given;
    jinja_value at[JINJA_MAX_PARAMETERS]; /* by parameter; undefined where none was given */
    int variant;
} jinja_call;

/* As the only parameter: the function reads `given` itself. */
#define JINJA_ANY "*"

/* A table ends with a row of zeros. */
typedef struct jinja_builtin {
    const char *name;
    jinja_value (*run)(jinja_machine *m, const jinja_call *call);
    int variant; /* tells apart the rows that share a function */
    const char *parameters[JINJA_MAX_PARAMETERS];
} jinja_builtin;

extern const jinja_builtin jinja_value_filters[];
extern const jinja_builtin jinja_sequence_filters[];
extern const jinja_builtin jinja_predicates[];
extern const jinja_builtin jinja_string_methods[];
extern const jinja_builtin jinja_mapping_methods[];
extern const jinja_builtin jinja_loop_methods[];
extern const jinja_builtin jinja_functions[];

/* Both return NULL if there is none. */
const jinja_builtin *jinja_find_builtin(const jinja_builtin *table, jinja_text name);
const jinja_builtin *jinja_find_method(jinja_kind kind, jinja_text name);

jinja_value jinja_invoke(jinja_machine *m, const jinja_builtin *builtin, jinja_value self,
                         jinja_arguments given);
jinja_value jinja_filter(jinja_machine *m, jinja_text name, jinja_value self, jinja_arguments given);
jinja_value jinja_test(jinja_machine *m, jinja_text name, jinja_value self, jinja_arguments given);

/* False only where the caller left the argument out; an undefined variable has a name. */
static inline bool jinja_is_given(jinja_value argument)
{
    return argument.kind != JINJA_UNDEFINED || argument.text.bytes != NULL;
}

/* For a parameter whose default is none. */
static inline bool jinja_is_set(jinja_value argument)
{
    return jinja_is_given(argument) && argument.kind != JINJA_NONE;
}

/* The methods that filters also offer. */
typedef enum jinja_case {
    JINJA_LOWER,
    JINJA_UPPER,
    JINJA_CAPITAL,
    JINJA_TITLE,       /* a word is a run of letters, as in Python */
    JINJA_SPACED_TITLE /* a word ends at a space, a hyphen or a bracket, as in Jinja */
} jinja_case;

jinja_text jinja_change_case(jinja_machine *m, jinja_text text, jinja_case wanted);
jinja_value jinja_strip_method(jinja_machine *m, const jinja_call *call);
jinja_value jinja_replace_method(jinja_machine *m, const jinja_call *call);
jinja_list jinja_split_lines(jinja_machine *m, jinja_text text);

#endif
