/* From tokens to a tree, by recursive descent, with jinja2's precedence. */
#include <stdio.h>

#include "base/numbers.h"
#include "jinja/lexer.h"
#include "jinja/tree.h"

typedef struct parser {
    jinja_machine *m;
    const jinja_token *token; /* the next one */
    bool in_loop;
} parser;

/* Start it zeroed. */
typedef struct node_chain {
    jinja_node *first;
    jinja_node *last;
} node_chain;

typedef jinja_node *(*parse_fn)(parser *p);

static jinja_node *parse_expression(parser *p);

static void chain_append(node_chain *chain, jinja_node *node)
{
    if (chain->last) {
        chain->last->next = node;
    } else {
        chain->first = node;
    }
    chain->last = node;
}

/* A node on the line of the latest token. Its parts may be NULL. */
static jinja_node *make_node(parser *p, jinja_node_kind kind, const jinja_node *first,
                             const jinja_node *second)
{
    jinja_node *node = jinja_alloc(p->m, 1, sizeof *node);
    *node = (jinja_node){.kind = kind, .line = p->token[-1].line, .parts = {first, second}};
    return node;
}

/* Whether the token is this symbol or name. */
static bool token_is(const jinja_token *token, const char *word)
{
    return (token->kind == JINJA_TOKEN_SYMBOL || token->kind == JINJA_TOKEN_NAME) &&
           jinja_text_is(token->value.text, word);
}

/* Each takes the next token if it is this symbol or name. */
static bool accept_word(parser *p, const char *word)
{
    p->m->line = p->token->line;
    bool found = token_is(p->token, word);
    p->token += found;
    return found;
}

static _Noreturn void unexpected(parser *p, const char *wanted)
{
    p->m->line = p->token->line;
    if (p->token->kind == JINJA_TOKEN_SYMBOL || p->token->kind == JINJA_TOKEN_NAME) {
        JINJA_FAIL(p->m, "expected %s, not `%.60s`", wanted, p->token->value.text.bytes);
    }
    JINJA_FAIL(p->m, "expected %s, not %s", wanted,
               p->token->kind == JINJA_TOKEN_END ? "the end" : jinja_kind_name(p->token->value));
}

static void expect(parser *p, const char *word)
{
    if (!accept_word(p, word)) {
        char quoted[32];
        (void)snprintf(quoted, sizeof quoted, "`%s`", word);
        unexpected(p, quoted);
    }
}

static jinja_value expect_name(parser *p)
{
    if (p->token->kind != JINJA_TOKEN_NAME) {
        unexpected(p, "a name");
    }
    return (p->token++)->value;
}

static bool ends_tuple(const jinja_token *token)
{
    return token_is(token, "}}") || token_is(token, "%}") || token_is(token, ")");
}

/* One item, or a tuple if a comma follows. */
static jinja_node *parse_tuple(parser *p, parse_fn parse_item)
{
    node_chain items = {0};
    chain_append(&items, parse_item(p));
    if (!token_is(p->token, ",")) {
        return items.first;
    }
    while (accept_word(p, ",") && !ends_tuple(p->token)) {
        chain_append(&items, parse_item(p));
    }
    jinja_node *tuple = make_node(p, JINJA_NODE_COLLECTION, items.first, NULL);
    tuple->value.kind = JINJA_TUPLE;
    return tuple;
}

/* Items between commas, up to and with `closer`. Returns the first. */
static jinja_node *parse_items(parser *p, parse_fn parse_item, const char *closer)
{
    node_chain items = {0};
    while (!accept_word(p, closer)) {
        chain_append(&items, parse_item(p));
        if (!accept_word(p, ",")) {
            expect(p, closer);
            break;
        }
    }
    return items.first;
}

/* From the loosest to the tightest. All group to the left, even `**`. */
typedef enum level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_JOIN,
    LEVEL_PRODUCT,
    LEVEL_POWER,
    LEVEL_UNARY
} level;

static const struct {
    const char *word;
    jinja_operator op;
    level level;
} operators[] = {
    {"or", JINJA_OR, LEVEL_OR},
    {"and", JINJA_AND, LEVEL_AND},
    {"==", JINJA_EQUAL, LEVEL_COMPARISON},
    {"!=", JINJA_UNEQUAL, LEVEL_COMPARISON},
    {"<", JINJA_LESS, LEVEL_COMPARISON},
    {"<=", JINJA_AT_MOST, LEVEL_COMPARISON},
    {">", JINJA_GREATER, LEVEL_COMPARISON},
    {">=", JINJA_AT_LEAST, LEVEL_COMPARISON},
    {"in", JINJA_IN, LEVEL_COMPARISON},
    {"not", JINJA_NOT_IN, LEVEL_COMPARISON},
    {"+", JINJA_ADD, LEVEL_SUM},
    {"-", JINJA_SUBTRACT, LEVEL_SUM},
    {"~", JINJA_JOIN, LEVEL_JOIN},
    {"*", JINJA_MULTIPLY, LEVEL_PRODUCT},
    {"/", JINJA_DIVIDE, LEVEL_PRODUCT},
    {"//", JINJA_FLOOR_DIVIDE, LEVEL_PRODUCT},
    {"%", JINJA_MODULO, LEVEL_PRODUCT},
    {"**", JINJA_POWER, LEVEL_POWER},
};

static bool accept_operator(jinja_operator *op, parser *p, level wanted)
{
    for (size_t i = 0; i < LW_COUNT(operators); i++) {
        if (operators[i].level == wanted && accept_word(p, operators[i].word)) {
            *op = operators[i].op;
            if (*op == JINJA_NOT_IN) {
                expect(p, "in");
            }
            return true;
        }
    }
    return false;
}

static jinja_node *with_value(jinja_node *node, jinja_value value)
{
    node->value = value;
    return node;
}

static jinja_node *make_constant(parser *p, jinja_value value)
{
    return with_value(make_node(p, JINJA_NODE_CONSTANT, NULL, NULL), value);
}

static jinja_node *make_collection(parser *p, jinja_kind kind, const jinja_node *items)
{
    return with_value(make_node(p, JINJA_NODE_COLLECTION, items, NULL), (jinja_value){.kind = kind});
}

static bool is_string(const jinja_token *token)
{
    return token->kind == JINJA_TOKEN_LITERAL && token->value.kind == JINJA_STRING;
}

static jinja_node *parse_literal(parser *p)
{
    jinja_value value = (p->token++)->value;
    if (value.kind == JINJA_STRING && is_string(p->token)) {
        jinja_builder all = {0}; /* not a concatenation, which renderings would add to */
        for (jinja_put(p->m, &all, value.text); is_string(p->token); p->token++) {
            jinja_put(p->m, &all, p->token->value.text);
        }
        value.text = jinja_built(&all);
    }
    return make_constant(p, value);
}

static jinja_node *parse_name(parser *p)
{
    if (accept_word(p, "true") || accept_word(p, "True")) {
        return make_constant(p, jinja_boolean(true));
    }
    if (accept_word(p, "false") || accept_word(p, "False")) {
        return make_constant(p, jinja_boolean(false));
    }
    if (accept_word(p, "none") || accept_word(p, "None")) {
        return make_constant(p, jinja_none());
    }
    jinja_value name = expect_name(p);
    return with_value(make_node(p, JINJA_NODE_NAME, NULL, NULL), name);
}

static jinja_node *parse_pair(parser *p)
{
    const jinja_node *key = parse_expression(p);
    expect(p, ":");
    return make_node(p, JINJA_NODE_PAIR, key, parse_expression(p));
}

static jinja_node *parse_primary(parser *p)
{
    if (p->token->kind == JINJA_TOKEN_LITERAL) {
        return parse_literal(p);
    }
    if (p->token->kind == JINJA_TOKEN_NAME) {
        return parse_name(p);
    }
    if (accept_word(p, "[")) {
        return make_collection(p, JINJA_LIST, parse_items(p, parse_expression, "]"));
    }
    if (accept_word(p, "{")) {
        return make_collection(p, JINJA_MAPPING, parse_items(p, parse_pair, "}"));
    }
    if (!accept_word(p, "(")) {
        unexpected(p, "an expression");
    }
    jinja_node *inner =
        token_is(p->token, ")") ? make_collection(p, JINJA_TUPLE, NULL) : parse_tuple(p, parse_expression);
    expect(p, ")");
    return inner;
}

static jinja_node *parse_argument(parser *p)
{
    if (accept_word(p, "*") || accept_word(p, "**")) {
        JINJA_LACK(p->m, "unpacking arguments with `*` or `**` is not supported");
    }
    if (p->token->kind != JINJA_TOKEN_NAME || !token_is(p->token + 1, "=")) {
        return parse_expression(p);
    }
    jinja_value name = expect_name(p);
    expect(p, "=");
    return with_value(make_node(p, JINJA_NODE_KEYWORD, parse_expression(p), NULL), name);
}

/* After the opening bracket. */
static jinja_node *with_arguments(parser *p, jinja_node *node)
{
    node->parts[1] = parse_items(p, parse_argument, ")");
    return node;
}

static jinja_node *parse_bound(parser *p)
{
    return token_is(p->token, ":") || token_is(p->token, "]") ? NULL : parse_expression(p);
}

static jinja_node *parse_subscript(parser *p, const jinja_node *owner)
{
    jinja_node *node = make_node(p, JINJA_NODE_ITEM, owner, NULL);
    node->parts[1] = token_is(p->token, ":") ? NULL : parse_expression(p);
    for (size_t i = 2; i <= 3 && accept_word(p, ":"); i++) {
        node->kind = JINJA_NODE_SLICE;
        node->parts[i] = parse_bound(p);
    }
    expect(p, "]");
    return node;
}

static jinja_node *parse_dotted(parser *p, const jinja_node *owner)
{
    if (p->token->value.kind == JINJA_INTEGER) {
        return make_node(p, JINJA_NODE_ITEM, owner, parse_literal(p));
    }
    jinja_value name = expect_name(p);
    return with_value(make_node(p, JINJA_NODE_ATTRIBUTE, owner, NULL), name);
}

static jinja_node *parse_postfixes(parser *p, jinja_node *node)
{
    for (;;) {
        if (accept_word(p, ".")) {
            node = parse_dotted(p, node);
        } else if (accept_word(p, "[")) {
            node = parse_subscript(p, node);
        } else if (accept_word(p, "(")) {
            node = with_arguments(p, make_node(p, JINJA_NODE_CALL, node, NULL));
        } else {
            return node;
        }
    }
}

/* A filter's name and arguments, after its bar. */
static jinja_node *parse_filter(parser *p, const jinja_node *subject)
{
    jinja_value name = expect_name(p);
    jinja_node *filter = with_value(make_node(p, JINJA_NODE_FILTER, subject, NULL), name);
    return accept_word(p, "(") ? with_arguments(p, filter) : filter;
}

/* A test's one argument needs no brackets. */
static bool starts_bare_argument(const jinja_token *token)
{
    if (token->kind == JINJA_TOKEN_NAME) {
        return !token_is(token, "else") && !token_is(token, "or") && !token_is(token, "and");
    }
    return token->kind == JINJA_TOKEN_LITERAL || token_is(token, "[") || token_is(token, "{");
}

static jinja_node *parse_test(parser *p, const jinja_node *subject)
{
    bool is_negated = accept_word(p, "not");
    jinja_value name = expect_name(p);
    jinja_node *test = with_value(make_node(p, JINJA_NODE_TEST, subject, NULL), name);
    if (accept_word(p, "(")) {
        test = with_arguments(p, test);
    } else if (starts_bare_argument(p->token)) {
        test->parts[1] = parse_postfixes(p, parse_primary(p));
    }
    return is_negated ? make_node(p, JINJA_NODE_NOT, test, NULL) : test;
}

static jinja_node *parse_signed(parser *p)
{
    jinja_operator op = JINJA_ADD;
    if (!accept_operator(&op, p, LEVEL_SUM)) {
        return parse_postfixes(p, parse_primary(p));
    }
    jinja_enter(p->m);
    jinja_node *node = make_node(p, JINJA_NODE_SIGN, parse_signed(p), NULL);
    node->op = op;
    jinja_leave(p->m);
    return node;
}

static jinja_node *parse_filtered(parser *p)
{
    for (jinja_node *node = parse_signed(p);;) {
        if (accept_word(p, "|")) {
            node = parse_filter(p, node);
        } else if (accept_word(p, "is")) {
            node = parse_test(p, node);
        } else {
            return node;
        }
    }
}

static jinja_node *parse_level(parser *p, level at);

static jinja_node *parse_negation(parser *p)
{
    if (!accept_word(p, "not")) {
        return parse_level(p, LEVEL_COMPARISON);
    }
    jinja_enter(p->m);
    jinja_node *node = make_node(p, JINJA_NODE_NOT, parse_negation(p), NULL);
    jinja_leave(p->m);
    return node;
}

static jinja_node *parse_level(parser *p, level at)
{
    if (at == LEVEL_NOT || at == LEVEL_UNARY) {
        return at == LEVEL_NOT ? parse_negation(p) : parse_filtered(p);
    }
    level tighter = (level)(at + 1);
    jinja_node *left = parse_level(p, tighter);
    node_chain relations = {0};
    for (jinja_operator op = JINJA_ADD; accept_operator(&op, p, at);) {
        jinja_node *node = NULL;
        if (at == LEVEL_COMPARISON) {
            node = make_node(p, JINJA_NODE_RELATION, parse_level(p, tighter), NULL);
            chain_append(&relations, node);
        } else {
            node = make_node(p, JINJA_NODE_BINARY, left, parse_level(p, tighter));
            left = node;
        }
        node->op = op;
    }
    return relations.first ? make_node(p, JINJA_NODE_COMPARISON, left, relations.first) : left;
}

/* An expression that a following `if` is not a part of. */
static jinja_node *parse_condition(parser *p)
{
    return parse_level(p, LEVEL_OR);
}

static jinja_node *parse_expression(parser *p)
{
    jinja_enter(p->m);
    jinja_node *node = parse_condition(p);
    while (accept_word(p, "if")) {
        node = make_node(p, JINJA_NODE_CHOICE, parse_condition(p), node);
        node->parts[2] = accept_word(p, "else") ? parse_expression(p) : NULL;
    }
    jinja_leave(p->m);
    return node;
}

/* Each parser of a statement starts after its keyword, and stops before the `%}` of its last tag. */
static jinja_node *parse_statement(parser *p);

static bool ends_body(const jinja_token *word)
{
    return word->kind == JINJA_TOKEN_NAME && (strncmp(word->value.text.bytes, "end", 3) == 0 ||
                                              token_is(word, "else") || token_is(word, "elif"));
}

/* Stops at the end, or before a tag that belongs to an outer statement. */
static const jinja_node *parse_statements(parser *p)
{
    jinja_enter(p->m);
    node_chain body = {0};
    while (p->token->kind != JINJA_TOKEN_END && !(token_is(p->token, "{%") && ends_body(p->token + 1))) {
        if (accept_word(p, "{%")) {
            chain_append(&body, parse_statement(p));
            expect(p, "%}");
        } else if (accept_word(p, "{{")) {
            const jinja_node *value = parse_tuple(p, parse_expression);
            chain_append(&body, make_node(p, JINJA_NODE_PRINT, value, NULL));
            expect(p, "}}");
        } else {
            jinja_value text = (p->token++)->value;
            jinja_node *data = make_node(p, JINJA_NODE_CONSTANT, NULL, NULL);
            data->value = text;
            chain_append(&body, make_node(p, JINJA_NODE_PRINT, data, NULL));
        }
    }
    jinja_leave(p->m);
    return body.first;
}

/* From the end of the tag that opens it to the keyword of the tag that follows it. */
static const jinja_node *parse_body(parser *p, bool in_loop)
{
    bool was_in_loop = p->in_loop;
    (void)accept_word(p, ":");
    expect(p, "%}");
    p->in_loop = in_loop;
    const jinja_node *body = parse_statements(p);
    p->in_loop = was_in_loop;
    (void)accept_word(p, "{%");
    return body;
}

static const jinja_node *parse_closed_body(parser *p, const char *end)
{
    const jinja_node *body = parse_body(p, false);
    expect(p, end);
    return body;
}

static jinja_node *parse_if(parser *p)
{
    node_chain branches = {0};
    do {
        const jinja_node *condition = parse_tuple(p, parse_condition);
        chain_append(&branches, make_node(p, JINJA_NODE_BRANCH, condition, parse_body(p, p->in_loop)));
    } while (accept_word(p, "elif"));
    if (accept_word(p, "else")) {
        chain_append(&branches, make_node(p, JINJA_NODE_BRANCH, NULL, parse_body(p, p->in_loop)));
    }
    expect(p, "endif");
    return make_node(p, JINJA_NODE_IF, branches.first, NULL);
}

static jinja_node *parse_named(parser *p, jinja_node_kind kind, const jinja_node *part)
{
    jinja_value name = expect_name(p);
    jinja_node *node = make_node(p, kind, part, NULL);
    node->value = name;
    return node;
}

/* A name, an attribute of a namespace, or a tuple of targets in brackets. */
static jinja_node *parse_target(parser *p)
{
    if (!accept_word(p, "(")) {
        jinja_node *name = parse_named(p, JINJA_NODE_NAME, NULL);
        return accept_word(p, ".") ? parse_named(p, JINJA_NODE_ATTRIBUTE, name) : name;
    }
    jinja_enter(p->m);
    jinja_node *inner = parse_tuple(p, parse_target);
    expect(p, ")");
    jinja_leave(p->m);
    return inner;
}

static jinja_node *parse_for(parser *p)
{
    jinja_node *node = make_node(p, JINJA_NODE_FOR, NULL, NULL);
    node->parts[0] = parse_tuple(p, parse_target);
    expect(p, "in");
    node->parts[1] = parse_tuple(p, parse_condition);
    node->parts[2] = accept_word(p, "if") ? parse_expression(p) : NULL;
    if (accept_word(p, "recursive")) {
        JINJA_LACK(p->m, "a `recursive` loop is not supported");
    }
    node->parts[3] = parse_body(p, true);
    node->parts[4] = accept_word(p, "else") ? parse_body(p, p->in_loop) : NULL;
    expect(p, "endfor");
    return node;
}

/* Any further filters of `value`, and then the body that `capture` stands for. */
static const jinja_node *parse_capture(parser *p, jinja_node *capture, const jinja_node *value,
                                       const char *end)
{
    while (accept_word(p, "|")) {
        value = parse_filter(p, value);
    }
    capture->parts[0] = parse_closed_body(p, end);
    return value;
}

static jinja_node *parse_set(parser *p)
{
    jinja_node *node = make_node(p, JINJA_NODE_SET, NULL, NULL);
    node->parts[0] = parse_tuple(p, parse_target);
    if (accept_word(p, "=")) {
        node->parts[1] = parse_tuple(p, parse_expression);
    } else {
        jinja_node *capture = make_node(p, JINJA_NODE_CAPTURE, NULL, NULL);
        node->parts[1] = parse_capture(p, capture, capture, "endset");
    }
    return node;
}

static jinja_node *parse_filter_block(parser *p)
{
    jinja_node *capture = make_node(p, JINJA_NODE_CAPTURE, NULL, NULL);
    const jinja_node *value = parse_capture(p, capture, parse_filter(p, capture), "endfilter");
    return make_node(p, JINJA_NODE_PRINT, value, NULL);
}

/* With this, transformers finds the assistant's tokens for training. It prints its body. */
static jinja_node *parse_generation(parser *p)
{
    const jinja_node *body = parse_closed_body(p, "endgeneration");
    return make_node(p, JINJA_NODE_PRINT, make_node(p, JINJA_NODE_CAPTURE, body, NULL), NULL);
}

static jinja_node *parse_parameter(parser *p)
{
    jinja_node *parameter = parse_named(p, JINJA_NODE_KEYWORD, NULL);
    parameter->parts[0] = accept_word(p, "=") ? parse_expression(p) : NULL;
    return parameter;
}

static jinja_node *parse_macro(parser *p)
{
    jinja_node *node = parse_named(p, JINJA_NODE_MACRO, NULL);
    expect(p, "(");
    node->parts[0] = parse_items(p, parse_parameter, ")");
    node->parts[1] = parse_closed_body(p, "endmacro");
    return node;
}

static jinja_node *parse_jump(parser *p)
{
    const jinja_token *word = p->token - 1;
    if (!p->in_loop) {
        JINJA_LACK(p->m, "`%s` outside a loop, or in a block inside one, is not supported",
                   word->value.text.bytes);
    }
    return make_node(p, token_is(word, "break") ? JINJA_NODE_BREAK : JINJA_NODE_CONTINUE, NULL, NULL);
}

static jinja_node *parse_statement(parser *p)
{
    static const struct {
        const char *keyword;
        parse_fn parse;
    } statements[] = {
        {"if", parse_if},       {"for", parse_for},
        {"set", parse_set},     {"filter", parse_filter_block},
        {"macro", parse_macro}, {"generation", parse_generation},
        {"break", parse_jump},  {"continue", parse_jump},
    };
    for (size_t i = 0; i < LW_COUNT(statements); i++) {
        if (accept_word(p, statements[i].keyword)) {
            return statements[i].parse(p);
        }
    }
    JINJA_LACK(p->m, "the statement `%.60s` is not supported", expect_name(p).text.bytes);
}

const jinja_node *jinja_parse(jinja_machine *m, jinja_text source)
{
    parser p = {.m = m, .token = jinja_lex(m, source)};
    const jinja_node *body = parse_statements(&p);
    if (accept_word(&p, "{%")) {
        unexpected(&p, "a statement");
    }
    return body;
}
