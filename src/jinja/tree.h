/* A parsed template. */
#ifndef LW_JINJA_TREE_H
#define LW_JINJA_TREE_H

#include "jinja/operators.h"

/* Beside each are its parts. A plural is a chain through `next`, and brackets mean that it may be NULL. */
typedef enum jinja_node_kind {
    JINJA_NODE_CONSTANT,   /* value */
    JINJA_NODE_NAME,       /* name */
    JINJA_NODE_COLLECTION, /* items; value has the kind */
    JINJA_NODE_PAIR,       /* key, value. An item of a mapping */
    JINJA_NODE_ATTRIBUTE,  /* owner; name */
    JINJA_NODE_ITEM,       /* owner, key */
    JINJA_NODE_SLICE,      /* owner, [start], [stop], [step] */
    JINJA_NODE_CALL,       /* callee, arguments */
    JINJA_NODE_FILTER,     /* subject, arguments; name */
    JINJA_NODE_TEST,       /* subject, arguments; name */
    JINJA_NODE_KEYWORD,    /* [value]; name. An argument with its name, or a parameter with its default */
    JINJA_NODE_NOT,        /* operand */
    JINJA_NODE_SIGN,       /* operand; op */
    JINJA_NODE_BINARY,     /* left, right; op */
    JINJA_NODE_COMPARISON, /* left, relations */
    JINJA_NODE_RELATION,   /* right; op */
    JINJA_NODE_CHOICE,     /* condition, value, [otherwise] */
    JINJA_NODE_CAPTURE,    /* statements, whose output is the value */

    JINJA_NODE_PRINT,  /* value */
    JINJA_NODE_IF,     /* branches */
    JINJA_NODE_BRANCH, /* [condition], statements */
    JINJA_NODE_FOR,    /* target, items, [condition], statements, statements of `else` */
    JINJA_NODE_SET,    /* target, value */
    JINJA_NODE_MACRO,  /* parameters, statements; name */
    JINJA_NODE_BREAK,
    JINJA_NODE_CONTINUE
} jinja_node_kind;

typedef struct jinja_node jinja_node;

struct jinja_node {
    jinja_node_kind kind;
    unsigned line;
    jinja_operator op;
    jinja_value value; /* or the name, as a string that ends in a NUL */
    const jinja_node *parts[5];
    const jinja_node *next;
};

/* The template's statements. They do not point into the source. */
const jinja_node *jinja_parse(jinja_machine *m, jinja_text source);

#endif
