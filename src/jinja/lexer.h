/* Cuts a template into tokens, with the white space around tags removed as trim_blocks and lstrip_blocks do.
 */
#ifndef LW_JINJA_LEXER_H
#define LW_JINJA_LEXER_H

#include "jinja/value.h"

typedef enum jinja_token_kind {
    JINJA_TOKEN_DATA,   /* text outside tags */
    JINJA_TOKEN_SYMBOL, /* an operator, a bracket, or one of {{ }} {% %} without its sign */
    JINJA_TOKEN_NAME,
    JINJA_TOKEN_LITERAL, /* a string or a number */
    JINJA_TOKEN_END
} jinja_token_kind;

typedef struct jinja_token {
    jinja_token_kind kind;
    unsigned line;
    jinja_value value; /* for a symbol or a name, a string that ends in a NUL */
} jinja_token;

/* The tokens, which end with JINJA_TOKEN_END. They do not point into the source. */
const jinja_token *jinja_lex(jinja_machine *m, jinja_text source);

/* Reads a decimal number with no sign from the start of the text. Returns its length, which may be 0. */
size_t jinja_read_number(jinja_value *out, jinja_machine *m, jinja_text text);

#endif
