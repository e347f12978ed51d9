#include "jinja/parser.h"

#include <stdio.h>

void jinja_link(jinja_chain *chain, jinja_node *node)
{
    if (chain->last) {
        chain->last->next = node;
    } else {
        chain->first = node;
    }
    chain->last = node;
}

jinja_node *jinja_make_node(jinja_parser *p, jinja_node_kind kind, const jinja_node *first,
                            const jinja_node *second)
{
    jinja_node *node = jinja_alloc(p->m, 1, sizeof *node);
    *node = (jinja_node){.kind = kind, .line = p->token[-1].line, .parts = {first, second}};
    return node;
}

bool jinja_token_is(const jinja_token *token, const char *word)
{
    return (token->kind == JINJA_TOKEN_SYMBOL || token->kind == JINJA_TOKEN_NAME) &&
           jinja_text_is(token->value.text, word);
}

bool jinja_accept(jinja_parser *p, const char *word)
{
    p->m->line = p->token->line;
    bool found = jinja_token_is(p->token, word);
    p->token += found;
    return found;
}

void jinja_unexpected(jinja_parser *p, const char *wanted)
{
    p->m->line = p->token->line;
    if (p->token->kind == JINJA_TOKEN_SYMBOL || p->token->kind == JINJA_TOKEN_NAME) {
        JINJA_FAIL(p->m, "expected %s, not `%.60s`", wanted, p->token->value.text.bytes);
    }
    JINJA_FAIL(p->m, "expected %s, not %s", wanted,
               p->token->kind == JINJA_TOKEN_END ? "the end" : jinja_kind_name(p->token->value));
}

void jinja_expect(jinja_parser *p, const char *word)
{
    if (!jinja_accept(p, word)) {
        char quoted[32];
        (void)snprintf(quoted, sizeof quoted, "`%s`", word);
        jinja_unexpected(p, quoted);
    }
}

jinja_value jinja_expect_name(jinja_parser *p)
{
    if (p->token->kind != JINJA_TOKEN_NAME) {
        jinja_unexpected(p, "a name");
    }
    return (p->token++)->value;
}

static bool ends_tuple(const jinja_token *token)
{
    return jinja_token_is(token, "}}") || jinja_token_is(token, "%}") || jinja_token_is(token, ")");
}

jinja_node *jinja_parse_tuple(jinja_parser *p, jinja_parse_fn parse_item)
{
    jinja_chain items = {0};
    jinja_link(&items, parse_item(p));
    if (!jinja_token_is(p->token, ",")) {
        return items.first;
    }
    while (jinja_accept(p, ",") && !ends_tuple(p->token)) {
        jinja_link(&items, parse_item(p));
    }
    jinja_node *tuple = jinja_make_node(p, JINJA_NODE_COLLECTION, items.first, NULL);
    tuple->value.kind = JINJA_TUPLE;
    return tuple;
}

jinja_node *jinja_parse_items(jinja_parser *p, jinja_parse_fn parse_item, const char *closer)
{
    jinja_chain items = {0};
    while (!jinja_accept(p, closer)) {
        jinja_link(&items, parse_item(p));
        if (!jinja_accept(p, ",")) {
            jinja_expect(p, closer);
            break;
        }
    }
    return items.first;
}
