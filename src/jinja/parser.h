/* What the parsers of expressions and of statements share. */
#ifndef LW_JINJA_PARSER_H
#define LW_JINJA_PARSER_H

#include "jinja/lexer.h"
#include "jinja/tree.h"

typedef struct jinja_parser {
    jinja_machine *m;
    const jinja_token *token; /* the next one */
    bool in_loop;
} jinja_parser;

/* Start it zeroed. */
typedef struct jinja_chain {
    jinja_node *first;
    jinja_node *last;
} jinja_chain;

void jinja_link(jinja_chain *chain, jinja_node *node);

/* A node on the line of the latest token. Its parts may be NULL. */
jinja_node *jinja_make_node(jinja_parser *p, jinja_node_kind kind, const jinja_node *first,
                            const jinja_node *second);

/* Whether the token is this symbol or name. */
bool jinja_token_is(const jinja_token *token, const char *word);

/* Each takes the next token if it is this symbol or name. */
bool jinja_accept(jinja_parser *p, const char *word);
void jinja_expect(jinja_parser *p, const char *word);
jinja_value jinja_expect_name(jinja_parser *p);

_Noreturn void jinja_unexpected(jinja_parser *p, const char *wanted);

typedef jinja_node *(*jinja_parse_fn)(jinja_parser *p);

jinja_node *jinja_parse_expression(jinja_parser *p);

/* An expression that a following `if` is not a part of. */
jinja_node *jinja_parse_condition(jinja_parser *p);

/* One item, or a tuple if a comma follows. */
jinja_node *jinja_parse_tuple(jinja_parser *p, jinja_parse_fn parse_item);

/* Items between commas, up to and with `closer`. Returns the first. */
jinja_node *jinja_parse_items(jinja_parser *p, jinja_parse_fn parse_item, const char *closer);

/* A filter's name and arguments, after its bar. */
jinja_node *jinja_parse_filter(jinja_parser *p, const jinja_node *subject);

#endif
