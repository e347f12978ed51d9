/* Expressions, by recursive descent, with jinja2's precedence. */
#include "base/numbers.h"
#include "jinja/parser.h"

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

static bool accept_operator(jinja_operator *op, jinja_parser *p, level wanted)
{
    for (size_t i = 0; i < LW_COUNT(operators); i++) {
        if (operators[i].level == wanted && jinja_accept(p, operators[i].word)) {
            *op = operators[i].op;
            if (*op == JINJA_NOT_IN) {
                jinja_expect(p, "in");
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

static jinja_node *make_constant(jinja_parser *p, jinja_value value)
{
    return with_value(jinja_make_node(p, JINJA_NODE_CONSTANT, NULL, NULL), value);
}

static jinja_node *make_collection(jinja_parser *p, jinja_kind kind, const jinja_node *items)
{
    return with_value(jinja_make_node(p, JINJA_NODE_COLLECTION, items, NULL), (jinja_value){.kind = kind});
}

static bool is_string(const jinja_token *token)
{
    return token->kind == JINJA_TOKEN_LITERAL && token->value.kind == JINJA_STRING;
}

static jinja_node *parse_literal(jinja_parser *p)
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

static jinja_node *parse_name(jinja_parser *p)
{
    if (jinja_accept(p, "true") || jinja_accept(p, "True")) {
        return make_constant(p, jinja_boolean(true));
    }
    if (jinja_accept(p, "false") || jinja_accept(p, "False")) {
        return make_constant(p, jinja_boolean(false));
    }
    if (jinja_accept(p, "none") || jinja_accept(p, "None")) {
        return make_constant(p, jinja_none());
    }
    jinja_value name = jinja_expect_name(p);
    return with_value(jinja_make_node(p, JINJA_NODE_NAME, NULL, NULL), name);
}

static jinja_node *parse_pair(jinja_parser *p)
{
    const jinja_node *key = jinja_parse_expression(p);
    jinja_expect(p, ":");
    return jinja_make_node(p, JINJA_NODE_PAIR, key, jinja_parse_expression(p));
}

static jinja_node *parse_primary(jinja_parser *p)
{
    if (p->token->kind == JINJA_TOKEN_LITERAL) {
        return parse_literal(p);
    }
    if (p->token->kind == JINJA_TOKEN_NAME) {
        return parse_name(p);
    }
    if (jinja_accept(p, "[")) {
        return make_collection(p, JINJA_LIST, jinja_parse_items(p, jinja_parse_expression, "]"));
    }
    if (jinja_accept(p, "{")) {
        return make_collection(p, JINJA_MAPPING, jinja_parse_items(p, parse_pair, "}"));
    }
    if (!jinja_accept(p, "(")) {
        jinja_unexpected(p, "an expression");
    }
    jinja_node *inner = jinja_token_is(p->token, ")") ? make_collection(p, JINJA_TUPLE, NULL)
                                                      : jinja_parse_tuple(p, jinja_parse_expression);
    jinja_expect(p, ")");
    return inner;
}

static jinja_node *parse_argument(jinja_parser *p)
{
    if (jinja_accept(p, "*") || jinja_accept(p, "**")) {
        JINJA_LACK(p->m, "unpacking arguments with `*` or `**` is not supported");
    }
    if (p->token->kind != JINJA_TOKEN_NAME || !jinja_token_is(p->token + 1, "=")) {
        return jinja_parse_expression(p);
    }
    jinja_value name = jinja_expect_name(p);
    jinja_expect(p, "=");
    return with_value(jinja_make_node(p, JINJA_NODE_KEYWORD, jinja_parse_expression(p), NULL), name);
}

/* After the opening bracket. */
static jinja_node *with_arguments(jinja_parser *p, jinja_node *node)
{
    node->parts[1] = jinja_parse_items(p, parse_argument, ")");
    return node;
}

static jinja_node *parse_bound(jinja_parser *p)
{
    return jinja_token_is(p->token, ":") || jinja_token_is(p->token, "]") ? NULL : jinja_parse_expression(p);
}

static jinja_node *parse_subscript(jinja_parser *p, const jinja_node *owner)
{
    jinja_node *node = jinja_make_node(p, JINJA_NODE_ITEM, owner, NULL);
    node->parts[1] = jinja_token_is(p->token, ":") ? NULL : jinja_parse_expression(p);
    for (size_t i = 2; i <= 3 && jinja_accept(p, ":"); i++) {
        node->kind = JINJA_NODE_SLICE;
        node->parts[i] = parse_bound(p);
    }
    jinja_expect(p, "]");
    return node;
}

static jinja_node *parse_dotted(jinja_parser *p, const jinja_node *owner)
{
    if (p->token->value.kind == JINJA_INTEGER) {
        return jinja_make_node(p, JINJA_NODE_ITEM, owner, parse_literal(p));
    }
    jinja_value name = jinja_expect_name(p);
    return with_value(jinja_make_node(p, JINJA_NODE_ATTRIBUTE, owner, NULL), name);
}

static jinja_node *parse_postfixes(jinja_parser *p, jinja_node *node)
{
    for (;;) {
        if (jinja_accept(p, ".")) {
            node = parse_dotted(p, node);
        } else if (jinja_accept(p, "[")) {
            node = parse_subscript(p, node);
        } else if (jinja_accept(p, "(")) {
            node = with_arguments(p, jinja_make_node(p, JINJA_NODE_CALL, node, NULL));
        } else {
            return node;
        }
    }
}

jinja_node *jinja_parse_filter(jinja_parser *p, const jinja_node *subject)
{
    jinja_value name = jinja_expect_name(p);
    jinja_node *filter = with_value(jinja_make_node(p, JINJA_NODE_FILTER, subject, NULL), name);
    return jinja_accept(p, "(") ? with_arguments(p, filter) : filter;
}

/* A test's one argument needs no brackets. */
static bool starts_bare_argument(const jinja_token *token)
{
    if (token->kind == JINJA_TOKEN_NAME) {
        return !jinja_token_is(token, "else") && !jinja_token_is(token, "or") &&
               !jinja_token_is(token, "and");
    }
    return token->kind == JINJA_TOKEN_LITERAL || jinja_token_is(token, "[") || jinja_token_is(token, "{");
}

static jinja_node *parse_test(jinja_parser *p, const jinja_node *subject)
{
    bool is_negated = jinja_accept(p, "not");
    jinja_value name = jinja_expect_name(p);
    jinja_node *test = with_value(jinja_make_node(p, JINJA_NODE_TEST, subject, NULL), name);
    if (jinja_accept(p, "(")) {
        test = with_arguments(p, test);
    } else if (starts_bare_argument(p->token)) {
        test->parts[1] = parse_postfixes(p, parse_primary(p));
    }
    return is_negated ? jinja_make_node(p, JINJA_NODE_NOT, test, NULL) : test;
}

static jinja_node *parse_signed(jinja_parser *p)
{
    jinja_operator op = JINJA_ADD;
    if (!accept_operator(&op, p, LEVEL_SUM)) {
        return parse_postfixes(p, parse_primary(p));
    }
    jinja_enter(p->m);
    jinja_node *node = jinja_make_node(p, JINJA_NODE_SIGN, parse_signed(p), NULL);
    node->op = op;
    jinja_leave(p->m);
    return node;
}

static jinja_node *parse_filtered(jinja_parser *p)
{
    for (jinja_node *node = parse_signed(p);;) {
        if (jinja_accept(p, "|")) {
            node = jinja_parse_filter(p, node);
        } else if (jinja_accept(p, "is")) {
            node = parse_test(p, node);
        } else {
            return node;
        }
    }
}

static jinja_node *parse_level(jinja_parser *p, level at);

static jinja_node *parse_negation(jinja_parser *p)
{
    if (!jinja_accept(p, "not")) {
        return parse_level(p, LEVEL_COMPARISON);
    }
    jinja_enter(p->m);
    jinja_node *node = jinja_make_node(p, JINJA_NODE_NOT, parse_negation(p), NULL);
    jinja_leave(p->m);
    return node;
}

static jinja_node *parse_level(jinja_parser *p, level at)
{
    if (at == LEVEL_NOT || at == LEVEL_UNARY) {
        return at == LEVEL_NOT ? parse_negation(p) : parse_filtered(p);
    }
    level tighter = (level)(at + 1);
    jinja_node *left = parse_level(p, tighter);
    jinja_chain relations = {0};
    for (jinja_operator op = JINJA_ADD; accept_operator(&op, p, at);) {
        jinja_node *node = NULL;
        if (at == LEVEL_COMPARISON) {
            node = jinja_make_node(p, JINJA_NODE_RELATION, parse_level(p, tighter), NULL);
            jinja_link(&relations, node);
        } else {
            node = jinja_make_node(p, JINJA_NODE_BINARY, left, parse_level(p, tighter));
            left = node;
        }
        node->op = op;
    }
    return relations.first ? jinja_make_node(p, JINJA_NODE_COMPARISON, left, relations.first) : left;
}

jinja_node *jinja_parse_condition(jinja_parser *p)
{
    return parse_level(p, LEVEL_OR);
}

jinja_node *jinja_parse_expression(jinja_parser *p)
{
    jinja_enter(p->m);
    jinja_node *node = jinja_parse_condition(p);
    while (jinja_accept(p, "if")) {
        node = jinja_make_node(p, JINJA_NODE_CHOICE, jinja_parse_condition(p), node);
        node->parts[2] = jinja_accept(p, "else") ? jinja_parse_expression(p) : NULL;
    }
    jinja_leave(p->m);
    return node;
}
