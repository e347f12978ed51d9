/* Statements. Each parser starts after its keyword, and stops before the `%}` of its last tag. */
#include "base/numbers.h"
#include "jinja/parser.h"

static jinja_node *parse_statement(jinja_parser *p);

static bool ends_body(const jinja_token *word)
{
    return word->kind == JINJA_TOKEN_NAME && (strncmp(word->value.text.bytes, "end", 3) == 0 ||
                                              jinja_token_is(word, "else") || jinja_token_is(word, "elif"));
}

/* Stops at the end, or before a tag that belongs to an outer statement. */
static const jinja_node *parse_statements(jinja_parser *p)
{
    jinja_enter(p->m);
    jinja_chain body = {0};
    while (p->token->kind != JINJA_TOKEN_END &&
           !(jinja_token_is(p->token, "{%") && ends_body(p->token + 1))) {
        if (jinja_accept(p, "{%")) {
            jinja_link(&body, parse_statement(p));
            jinja_expect(p, "%}");
        } else if (jinja_accept(p, "{{")) {
            const jinja_node *value = jinja_parse_tuple(p, jinja_parse_expression);
            jinja_link(&body, jinja_make_node(p, JINJA_NODE_PRINT, value, NULL));
            jinja_expect(p, "}}");
        } else {
            jinja_value text = (p->token++)->value;
            jinja_node *data = jinja_make_node(p, JINJA_NODE_CONSTANT, NULL, NULL);
            data->value = text;
            jinja_link(&body, jinja_make_node(p, JINJA_NODE_PRINT, data, NULL));
        }
    }
    jinja_leave(p->m);
    return body.first;
}

/* From the end of the tag that opens it to the keyword of the tag that follows it. */
static const jinja_node *parse_body(jinja_parser *p, bool in_loop)
{
    bool was_in_loop = p->in_loop;
    (void)jinja_accept(p, ":");
    jinja_expect(p, "%}");
    p->in_loop = in_loop;
    const jinja_node *body = parse_statements(p);
    p->in_loop = was_in_loop;
    (void)jinja_accept(p, "{%");
    return body;
}

static const jinja_node *parse_closed_body(jinja_parser *p, const char *end)
{
    const jinja_node *body = parse_body(p, false);
    jinja_expect(p, end);
    return body;
}

static jinja_node *parse_if(jinja_parser *p)
{
    jinja_chain branches = {0};
    do {
        const jinja_node *condition = jinja_parse_tuple(p, jinja_parse_condition);
        jinja_link(&branches, jinja_make_node(p, JINJA_NODE_BRANCH, condition, parse_body(p, p->in_loop)));
    } while (jinja_accept(p, "elif"));
    if (jinja_accept(p, "else")) {
        jinja_link(&branches, jinja_make_node(p, JINJA_NODE_BRANCH, NULL, parse_body(p, p->in_loop)));
    }
    jinja_expect(p, "endif");
    return jinja_make_node(p, JINJA_NODE_IF, branches.first, NULL);
}

static jinja_node *parse_named(jinja_parser *p, jinja_node_kind kind, const jinja_node *part)
{
    jinja_value name = jinja_expect_name(p);
    jinja_node *node = jinja_make_node(p, kind, part, NULL);
    node->value = name;
    return node;
}

/* A name, an attribute of a namespace, or a tuple of targets in brackets. */
static jinja_node *parse_target(jinja_parser *p)
{
    if (!jinja_accept(p, "(")) {
        jinja_node *name = parse_named(p, JINJA_NODE_NAME, NULL);
        return jinja_accept(p, ".") ? parse_named(p, JINJA_NODE_ATTRIBUTE, name) : name;
    }
    jinja_enter(p->m);
    jinja_node *inner = jinja_parse_tuple(p, parse_target);
    jinja_expect(p, ")");
    jinja_leave(p->m);
    return inner;
}

static jinja_node *parse_for(jinja_parser *p)
{
    jinja_node *node = jinja_make_node(p, JINJA_NODE_FOR, NULL, NULL);
    node->parts[0] = jinja_parse_tuple(p, parse_target);
    jinja_expect(p, "in");
    node->parts[1] = jinja_parse_tuple(p, jinja_parse_condition);
    node->parts[2] = jinja_accept(p, "if") ? jinja_parse_expression(p) : NULL;
    if (jinja_accept(p, "recursive")) {
        JINJA_LACK(p->m, "a `recursive` loop is not supported");
    }
    node->parts[3] = parse_body(p, true);
    node->parts[4] = jinja_accept(p, "else") ? parse_body(p, p->in_loop) : NULL;
    jinja_expect(p, "endfor");
    return node;
}

/* Any further filters of `value`, and then the body that `capture` stands for. */
static const jinja_node *parse_capture(jinja_parser *p, jinja_node *capture, const jinja_node *value,
                                       const char *end)
{
    while (jinja_accept(p, "|")) {
        value = jinja_parse_filter(p, value);
    }
    capture->parts[0] = parse_closed_body(p, end);
    return value;
}

static jinja_node *parse_set(jinja_parser *p)
{
    jinja_node *node = jinja_make_node(p, JINJA_NODE_SET, NULL, NULL);
    node->parts[0] = jinja_parse_tuple(p, parse_target);
    if (jinja_accept(p, "=")) {
        node->parts[1] = jinja_parse_tuple(p, jinja_parse_expression);
    } else {
        jinja_node *capture = jinja_make_node(p, JINJA_NODE_CAPTURE, NULL, NULL);
        node->parts[1] = parse_capture(p, capture, capture, "endset");
    }
    return node;
}

static jinja_node *parse_filter_block(jinja_parser *p)
{
    jinja_node *capture = jinja_make_node(p, JINJA_NODE_CAPTURE, NULL, NULL);
    const jinja_node *value = parse_capture(p, capture, jinja_parse_filter(p, capture), "endfilter");
    return jinja_make_node(p, JINJA_NODE_PRINT, value, NULL);
}

/* With this, transformers finds the assistant's tokens for training. It prints its body. */
static jinja_node *parse_generation(jinja_parser *p)
{
    const jinja_node *body = parse_closed_body(p, "endgeneration");
    return jinja_make_node(p, JINJA_NODE_PRINT, jinja_make_node(p, JINJA_NODE_CAPTURE, body, NULL), NULL);
}

static jinja_node *parse_parameter(jinja_parser *p)
{
    jinja_node *parameter = parse_named(p, JINJA_NODE_KEYWORD, NULL);
    parameter->parts[0] = jinja_accept(p, "=") ? jinja_parse_expression(p) : NULL;
    return parameter;
}

static jinja_node *parse_macro(jinja_parser *p)
{
    jinja_node *node = parse_named(p, JINJA_NODE_MACRO, NULL);
    jinja_expect(p, "(");
    node->parts[0] = jinja_parse_items(p, parse_parameter, ")");
    node->parts[1] = parse_closed_body(p, "endmacro");
    return node;
}

static jinja_node *parse_jump(jinja_parser *p)
{
    const jinja_token *word = p->token - 1;
    if (!p->in_loop) {
        JINJA_LACK(p->m, "`%s` outside a loop, or in a block inside one, is not supported",
                   word->value.text.bytes);
    }
    return jinja_make_node(p, jinja_token_is(word, "break") ? JINJA_NODE_BREAK : JINJA_NODE_CONTINUE, NULL,
                           NULL);
}

static jinja_node *parse_statement(jinja_parser *p)
{
    static const struct {
        const char *keyword;
        jinja_parse_fn parse;
    } statements[] = {
        {"if", parse_if},       {"for", parse_for},
        {"set", parse_set},     {"filter", parse_filter_block},
        {"macro", parse_macro}, {"generation", parse_generation},
        {"break", parse_jump},  {"continue", parse_jump},
    };
    for (size_t i = 0; i < LW_COUNT(statements); i++) {
        if (jinja_accept(p, statements[i].keyword)) {
            return statements[i].parse(p);
        }
    }
    JINJA_LACK(p->m, "the statement `%.60s` is not supported", jinja_expect_name(p).text.bytes);
}

const jinja_node *jinja_parse(jinja_machine *m, jinja_text source)
{
    jinja_parser p = {.m = m, .token = jinja_lex(m, source)};
    const jinja_node *body = parse_statements(&p);
    if (jinja_accept(&p, "{%")) {
        jinja_unexpected(&p, "a statement");
    }
    return body;
}
