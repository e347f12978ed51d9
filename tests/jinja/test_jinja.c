/* Origins, failures and limits. tests/e2e/test_jinja.py compares the output with jinja2's. */
#include "jinja/jinja.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/unit.h"

enum {
    SHOWN_BYTES = 256
};

/* Someone's text shows in brackets. */
static void show(char shown[SHOWN_BYTES], jinja_text text)
{
    shown[0] = '\0';
    for (size_t at = 0; at < text.length;) {
        jinja_piece piece = jinja_piece_at(text, at);
        size_t used = strlen(shown);
        (void)snprintf(shown + used, SHOWN_BYTES - used, piece.origin == JINJA_OWN ? "%.*s" : "[%.*s]",
                       (int)piece.length, piece.bytes);
        at += piece.length;
    }
}

/* The template's variable `text` is someone's. */
static lw_status render(char shown[SHOWN_BYTES], const char *source, const char *text)
{
    lw_jinja *jinja = NULL;
    lw_status status = lw_jinja_parse(&jinja, source, strlen(source));
    if (status != LW_OK) {
        return status;
    }
    jinja_run run = {strlen(text), 1};
    jinja_value variables[] = {jinja_word("text"),
                               jinja_string((jinja_text){text, run.end, &run, 1, 0, NULL})};
    lw_rendering rendering;
    status = lw_jinja_render(&rendering, jinja, (jinja_list){variables, 2, 2}, run.end, NULL);
    show(shown, rendering.text);
    lw_rendering_free(&rendering);
    lw_jinja_free(jinja);
    return status;
}

static void text_keeps_its_origin(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{{ ('<' + text ~ '> ') | trim }}", " a ", "<[ a ]>"},
        {"{{ ('<' + text + '>').split(',') | reverse | join('|') }}", "a,b", "[b]>|<[a]"},
        {"{{ text.replace('b', '<') }}{{ 'xyz' | replace('y', text) }}", "abc", "[a]<[c]x[abc]z"},
        {"{{ ('<' + text)[::-1] }}{{ ('<' + text)[1] }}", "a\u00E9", "[\u00E9a]<[a]"},
        {"{% set a = '<' ~ text %}{% set b = a ~ text %}{{ a ~ '>' }}{{ b ~ b }}{{ a }}", "a",
         "<[a]><[aa]<[aa]<[a]"},
        {"{{ ('x' + text) | upper }}", "<a>", "X[<A>]"},
        {"{{ {text: [text]} | tojson(true) }}", "\u00E9\"", "{\"[\\u00e9\\\"]\": [\"[\\u00e9\\\"]\"]}"},
        {"{{ (text,) }}{{ text | e }}", "<\n", "('[<\\n]',)[&lt;\n]"},
        {"{{ text | indent(1) }}", "a\nb", "[a\n] [b]"},
        {"{{ text.format('<') }}{{ strftime_now(text) }}", "a{}", "[a]<[a{}]"},
        {"{% macro f(x) %}<{{ x }}{% endmacro %}{% set y %}{{ f(text) }}>{% endset %}{{ y * 2 }}", "a",
         "<[a]><[a]>"},
        {"{% for c in text | trim | lower %}{{ c }}|{% endfor %}{{ text[::-1] }}", "\xFF\xC3",
         "[\xFF]|[\xC3]|[\xC3\xFF]"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char shown[SHOWN_BYTES];
        assert_ok(render(shown, cases[i][0], cases[i][1]));
        assert_string_equal(shown, cases[i][2]);
    }
}

static void assert_all_fail(const char *const (*cases)[2], size_t count, lw_status status)
{
    for (size_t i = 0; i < count; i++) {
        char shown[SHOWN_BYTES];
        assert_fails(render(shown, cases[i][0], ""), status, cases[i][1]);
    }
}

static void what_is_unsupported_is_named_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a\r\n{#\n#}\n{%- call f() %}{% endcall %}", "line 4: the statement `call`"},
        {"{{ 'a\nb'\n | wordwrap }}", "line 3: the filter `wordwrap`"},
        {"\n{{ 1 is escaped }}", "line 2: the test `escaped`"},
        {"{% macro f() %}\n{{ text.zfill(3) }}\n{% endmacro %}\n{{ f() }}", "line 2: the method `zfill`"},
        {"{{ lipsum() }}", "line 1: the function `lipsum`"},
        {"{{ 1 | int(base=2) }}", "the argument `base` of `int`"},
        {"{% for a in b recursive %}{% endfor %}", "`recursive`"},
        {"{{ f(*a) }}", "unpacking"},
        {"{{ '%s' % 1 }}", "`%`"},
        {"{{ 2 ** 63 }}", "64 bits"},
    };
    assert_all_fail(cases, LW_COUNT(cases), LW_ERROR_UNSUPPORTED);

    char shown[SHOWN_BYTES];
    assert_ok(render(shown, "{% if tools %}{{ tools | wordwrap }}{% endif %}", ""));
}

static void mistakes_are_named_with_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n{{ 'a }}\n\n", "line 2: a string is never closed"},
        {"{% if a %}\n{% endfor %}", "line 2: expected `endif`, not `endfor`"},
        {"{% for a in b %}", "expected `endfor`, not the end"},
        {"{% endif %}", "not `endif`"},
        {"\n\n{{ message.role }}", "line 3: `message` is undefined"},
        {"{{ 'a' + none }}", "expected a string, not none"},
        {"{{ 1 // 0 }}", "division by zero"},
        {"{% set a, b = [1] %}", "too few"},
    };
    assert_all_fail(cases, LW_COUNT(cases), LW_ERROR_FORMAT);
}

#define GROW(start, step)                                                                                    \
    "{% set n = namespace(a=" start ") %}{% for i in range(300) %}{% set n.a = " step " %}{% endfor %}"

static void runaway_templates_are_stopped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "steps"},
        {"{{ '' * 10 ** 18 }}", "steps"},
        {"{% set s = 'a' * 99999 %}{% for a in range(99999) if 'b' in s %}{% endfor %}", "steps"},
        {GROW("'a'", "n.a + n.a"), "4 MiB of text"},
        {"{% for a in range(9999) %}{{ 'abcdefghij' * 50 }}{% endfor %}", "4 MiB of text"},
        {GROW("[1]", "n.a + n.a"), "64 MiB of memory"},
        {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "256 levels"},
        {GROW("1", "[n.a]") "{{ n.a }}", "256 levels"},
        {GROW("1", "{1: n.a}") "{{ n.a == n.a }}", "256 levels"},
    };
    assert_all_fail(cases, LW_COUNT(cases), LW_ERROR_UNSUPPORTED);
}

static void deep_and_long_sources_are_refused(void **state)
{
    (void)state;
    /* Of the first five parts, the second and the fourth are repeated. */
    static const char *const cases[][6] = {
        {"{{ ", "(", "1", ")", " }}", "levels"},
        {"{{ ", "-", "1", "", " }}", "levels"},
        {"{{ ", "not ", "1", "", " }}", "levels"},
        {"{{ ", "", "1", " + 1", " }}", "levels"},
        {"{{ ", "1 if 0 else ", "1", "", " }}", "levels"},
        {"{% set ", "(", "a", ",)", " = 1 %}", "levels"},
        {"", "{% if 1 %}", "", "{% endif %}", "", "levels"},
        {"", "{# A comment is enough, if it is repeated so often #}", "",
         "{# that the template becomes too long to be read at all. #}", "", "1 MiB"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char *source = NULL;
        size_t length = 0;
        FILE *stream = open_memstream(&source, &length);
        for (size_t part = 0; part < 5; part++) {
            for (size_t left = part % 2 == 1 ? 10000 : 1; left > 0; left--) {
                assert_true(fputs(cases[i][part], stream) >= 0);
            }
        }
        assert_int_equal(fclose(stream), 0);
        char shown[SHOWN_BYTES];
        assert_fails(render(shown, source, ""), LW_ERROR_UNSUPPORTED, cases[i][5]);
        free(source);
    }
}

static void a_damaged_template_renders_or_fails_with_a_line(void **state)
{
    (void)state;
    static const char whole[] =
        "{%- macro f(a, b=1.5e1) -%}{{ {'k': (a, b)} | tojson(indent=2) }}{% endmacro %}{# c #}\n"
        "{% for x, y in [(1, text)] if x is not in [0] %}{{ f(y[-1:0:-1].split('\\x61')) if x else "
        "loop.index }}"
        "{% break %}{% else %}{% set z | trim %} {{ -x ** 2 // 3 }}{% endset %}{% endfor %}";
    static const char symbols[] = "{}%#()[]'\\|.,:-+ 0\xC3";
    size_t rendered = 0;
    for (size_t at = 0; at < sizeof whole - 1; at++) {
        for (size_t symbol = 0; symbol < sizeof symbols;
             symbol++) { /* the last is a NUL, which cuts it off */
            char source[sizeof whole];
            memcpy(source, whole, sizeof whole);
            source[at] = symbols[symbol];
            char shown[SHOWN_BYTES];
            lw_status status = render(shown, source, "banana");
            assert_true(status == LW_OK || strncmp(lw_last_error(), "line ", 5) == 0);
            rendered += status == LW_OK;
        }
    }
    assert_true(rendered > 0);
}

/* Such a text is not copied into a sum, but stays a part of it. */
static void long_texts_add_up_as_short_ones_do(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{% set a = '<' + text %}{% set b = a + '1' %}{% set c = a + '2' + text %}"
         "{{ a | replace(text, 'T') }} {{ b | replace(text, 'T') }} {{ c | replace(text, 'T') }}",
         "<T <T1 <T2T"},
        {"{% set a = text + '1' %}{{ a | length }} {% set b = a ~ 2 %}{% set c = a + '3' %}"
         "{{ a[-2:] }} {{ b[-3:] }} {{ c[-3:] }} {{ a is string }}",
         "1001 [x]1 [x]12 [x]13 True"},
        {"{% macro m(s) %}({{ s }}){% endmacro %}{% set all %}{{ m(text) + m('a') }}{% endset %}"
         "{{ all[:2] }} {{ all[-5:] }} {{ [all + '!'][0][-1] }}",
         "([x] [x])(a) !"},
        {"{% set n = namespace(s=text) %}{% for i in range(9999) %}{% set n.s = n.s + 'ab' + 'c' %}{% endfor "
         "%}"
         "{{ n.s | length }}",
         "30997"},
        {"{{ ((text + '<') + ('<' | safe))[-6:] }}", "[x]&lt;<"},
    };
    char text[1001] = {0};
    memset(text, 'x', sizeof text - 1);
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char shown[SHOWN_BYTES];
        assert_ok(render(shown, cases[i][0], text));
        assert_string_equal(shown, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_keeps_its_origin),
        cmocka_unit_test(long_texts_add_up_as_short_ones_do),
        cmocka_unit_test(what_is_unsupported_is_named_with_its_line),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(runaway_templates_are_stopped),
        cmocka_unit_test(deep_and_long_sources_are_refused),
        cmocka_unit_test(a_damaged_template_renders_or_fails_with_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
