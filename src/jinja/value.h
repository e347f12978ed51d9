/* The values of a template, which behave as Python's do. All but namespaces and loops are immutable. */
#ifndef LW_JINJA_VALUE_H
#define LW_JINJA_VALUE_H

#include "jinja/text.h"

typedef enum jinja_kind {
    JINJA_UNDEFINED,
    JINJA_NONE,
    JINJA_BOOLEAN,
    JINJA_INTEGER,
    JINJA_REAL,
    JINJA_STRING,
    JINJA_LIST,
    JINJA_TUPLE,
    JINJA_VIEW,      /* a range, or the keys, values or items of a mapping */
    JINJA_GENERATOR, /* what filters such as `map` give: it has no length, and is true even if empty */
    JINJA_MAPPING,
    JINJA_NAMESPACE,
    JINJA_LOOP,
    JINJA_MACRO,
    JINJA_FUNCTION,
    JINJA_ROPE /* a string, where interpreter.h allows it */
} jinja_kind;

typedef struct jinja_value jinja_value;

/* In a mapping or a namespace, keys and values alternate. */
typedef struct jinja_list {
    jinja_value *items;
    size_t count;
    size_t capacity;
} jinja_list;

typedef struct jinja_loop {
    jinja_list list;
    size_t index;
} jinja_loop;

struct jinja_value {
    jinja_kind kind;
    bool is_markup; /* a string that went through `safe`, and so escapes what is added to it */
    union {
        jinja_text text; /* also the name of what is undefined, if it has one */
        int64_t integer; /* also a boolean */
        double real;
        jinja_list list;
        jinja_list *names; /* of a namespace */
        const jinja_loop *loop;
        jinja_rope *rope;
        struct {
            const struct jinja_node *node;
            struct jinja_scope *scope;
        } macro;
        struct {
            const struct jinja_builtin *builtin;
            const jinja_value *self; /* for a method */
        } function;
    };
};

static inline jinja_value jinja_undefined(jinja_text name)
{
    return (jinja_value){.kind = JINJA_UNDEFINED, .text = name};
}

static inline jinja_value jinja_none(void)
{
    return (jinja_value){.kind = JINJA_NONE};
}

static inline jinja_value jinja_boolean(bool truth)
{
    return (jinja_value){.kind = JINJA_BOOLEAN, .integer = truth};
}

static inline jinja_value jinja_integer(int64_t integer)
{
    return (jinja_value){.kind = JINJA_INTEGER, .integer = integer};
}

static inline jinja_value jinja_real(double real)
{
    return (jinja_value){.kind = JINJA_REAL, .real = real};
}

static inline jinja_value jinja_string(jinja_text text)
{
    return (jinja_value){.kind = JINJA_STRING, .text = text};
}

static inline jinja_value jinja_word(const char *bytes)
{
    return jinja_string(jinja_own(bytes));
}

static inline jinja_value jinja_collection(jinja_kind kind, jinja_list list)
{
    return (jinja_value){.kind = kind, .list = list};
}

/* As in Python, a boolean is a whole number. */
static inline bool jinja_is_whole(jinja_value value)
{
    return value.kind == JINJA_BOOLEAN || value.kind == JINJA_INTEGER;
}

static inline bool jinja_is_number(jinja_value value)
{
    return jinja_is_whole(value) || value.kind == JINJA_REAL;
}

static inline double jinja_as_real(jinja_value number)
{
    return number.kind == JINJA_REAL ? number.real : (double)number.integer;
}

static inline bool jinja_is_array(jinja_value value)
{
    return value.kind == JINJA_LIST || value.kind == JINJA_TUPLE;
}

/* "a string", for messages. */
const char *jinja_kind_name(jinja_value value);

/* Ends the job, saying that `wanted` should have come instead, or that the value is undefined. */
_Noreturn void jinja_reject(jinja_machine *m, jinja_value value, const char *wanted);

jinja_text jinja_need_text(jinja_machine *m, jinja_value value);
int64_t jinja_need_whole(jinja_machine *m, jinja_value value);
void jinja_need_key(jinja_machine *m, jinja_value value);

bool jinja_truth(jinja_value value);
bool jinja_equal(jinja_machine *m, jinja_value a, jinja_value b);

/* Below, at or above zero, as strcmp(). Fails for values that have no order. */
int jinja_compare(jinja_machine *m, jinja_value a, jinja_value b);

/* Stable. Puts `items` in the order of `keys`, which has one for each. */
jinja_list jinja_sort(jinja_machine *m, jinja_list items, jinja_list keys, bool reverse);

void jinja_push(jinja_machine *m, jinja_list *list, jinja_value item);

/* For keys and values that alternate. Looking up gives NULL if the key is absent. */
jinja_value *jinja_look_up(jinja_machine *m, jinja_list pairs, jinja_value key);
void jinja_assign(jinja_machine *m, jinja_list *pairs, jinja_value key, jinja_value value);

/* The keys, the values, or both as tuples. */
typedef enum jinja_column {
    JINJA_KEYS,
    JINJA_VALUES,
    JINJA_ITEMS
} jinja_column;

jinja_list jinja_take_column(jinja_machine *m, jinja_list pairs, jinja_column column);

/* What a loop over the value would visit. */
jinja_list jinja_iterate(jinja_machine *m, jinja_value value);
size_t jinja_length(jinja_machine *m, jinja_value value);

#endif
