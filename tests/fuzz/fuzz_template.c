/* A chat template, from a file in any encoding: the reader of text files, and Jinja. The pieces are the file,
 * and what the user says. */
#include <stdlib.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "chat/frame.h"
#include "mutate.h"
#include "small_model.h"
#include "use.h"

static const lw_tokenizer *tokenizer;

/* They are short, since a mistake hides all that follows it. */
static const char *const seeds[] = {
    "{% for m in messages %}<s>{{ m.role }}\n{{ m['content']|trim + eos_token }}{% endfor %}\r\n"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}" FUZZ_NEXT " caf\xC3\xA9\xFF\n",
    "{%- for m in messages if m.role != 'system' -%}{{ m.content.split('</think>')[-1].lstrip('\\n') }}"
    "{{ loop.index0 ~ loop.last ~ loop.previtem }}{%+ else %}-{% endfor %}" FUZZ_NEXT "a b",
    "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% elif tools is none %}"
    "{{ messages|map(attribute='content')|join(bos_token) }}{% endif %}" FUZZ_NEXT "a",
    "{% for k, v in {'a': 1, 2: [3]}.items() %}{% if v == 1 %}{% continue %}{% endif %}{% break %}{% endfor "
    "%}",
    "{% set ns = namespace(a=[1]) %}{% for i in range(3) %}{% set ns.a = ns.a + [ns.a] %}{% endfor %}{{ ns.a "
    "}}",
    "{% macro f(a, b=2) %}{{ f(a - 1) if a > 0 else b }}{% endmacro %}{{ f(3, b='x') }}",
    "{% set a %}x{# y #}{% endset %}{% filter upper %}{% generation %}{{ a }}{% endgeneration %}{% endfilter "
    "%}",
    "{% set a, b = 1, (2,) %}{% for x in 'ab' %}{{ loop.cycle(a, b) ~ loop.revindex }}{% endfor %}",
    "{{ 7 // -2 + 7 % 3 * 2 ** 5 - 1 / 4 }}{{ -7.5 // 2 ~ 7.5 % 2 ~ 2.0 ** -1 }}",
    "{{ 9223372036854775807 - 4611686018427387904 }}{{ -9223372036854775807 - 1 }}{{ 1e308 * +1.5e-7 }}",
    "{{ 1 < 2.5 <= 3 and not 'a' >= 'b' or [1] > [0] }}{{ 'a' not in ['a'] ~ none ~ true }}",
    "{{ 'a\\u00e9\\x41\\101\\U0001F600' \"b\" * 3 }}{{ [1] * 2 }}{{ ['\\t\\'\\x7f', (), {}] }}",
    "{{ 'h\xC3\xA9llo'[1:-1:2] ~ messages[::-1][0] ~ 'ab'[-1] ~ messages[1].content[2:] }}" FUZZ_NEXT "abc",
    "{{ range(10, 0, -3)|list }}{{ dict(a=1).get('b', 2) }}{{ strftime_now('%d %b') is string }}",
    "{{ -3|abs ~ '1.5'|float(0) ~ '12'|int(0) ~ 2.5|int ~ x|default('a', true) }}",
    "{{ 'a b'|capitalize|title|lower|replace('a', 'bb', 1)|reverse|string|count }}",
    "{{ '<a>\n\nb'|indent(2, true, true)|escape + '&'|safe }}",
    "{{ messages|tojson(indent=2, ensure_ascii=true, sort_keys=true) }}" FUZZ_NEXT "\"\xF0\x9F\x98\x80\x01",
    "{{ [1.5, none, {'a': (1,)}]|tojson(separators=(',', ':')) }}",
    "{{ {'b': 1, 'a': 2}|dictsort|first ~ {'a': 1}|items|list|last ~ {1: 2}.keys()|list ~ {1: "
    "2}.values()|list }}",
    "{{ [3, 1, 2, 1]|unique|sort(reverse=true)|sum ~ [1, 2]|max ~ 'ab'|min ~ []|length }}",
    "{{ messages|selectattr('role', 'equalto', 'user')|rejectattr('content')|sort(attribute='role')|list }}",
    "{{ [1, 2]|select('odd')|reject('gt', 1)|map('string')|join(', ') }}",
    "{{ [4 is divisibleby(2), 1 is in [1], x is not defined, 1 is sameas true, 2 is even] }}",
    "{{ [1 is boolean, 1 is callable, 1 is float, 1 is integer, 1 is iterable, 1 is mapping, 1 is sequence] "
    "}}",
    "{{ ' a b '.strip().rstrip('b').split(none, 1) ~ 'a\nb'.splitlines() ~ '-'.join(['a', 'b']) }}",
    "{{ 'ab'.startswith(('a', 'b')) ~ 'ab'.endswith('b') ~ 'ab'.find('b') ~ '{}{{'.format(1) }}",
    "{{ 'aab'.removeprefix('a').removesuffix('b').replace('', '-').upper().title() }}",
    "\xEF\xBB\xBF{{ 1 }}\xC3\xA9\r",
};

static void seed_utf16(void)
{
    static const uint32_t units[] = {0xFEFF, '{', '{', '1', '}', '}', '\r', '\n', 'a', 'b', 0xD83D, 0xDE00};
    test_bytes file = {0};
    for (size_t i = 0; i < LW_COUNT(units); i++) {
        test_put_uint(&file, units[i], 2);
    }
    fuzz_seed(file.data, file.length);
    free(file.data);
}

static void prepare(void)
{
    static lw_model *model;
    model = fuzz_load_model();
    tokenizer = lw_model_tokenizer(model);
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_text(seeds[i]);
    }
    seed_utf16();
}

static void check_frame(lw_frame *frame, lw_status status)
{
    if (fuzz_ok(status)) {
        assert_true(frame->reply_start <= frame->before.length && frame->lasting <= frame->after.length);
    }
    lw_frame_free(frame);
}

/* As `run` and `chat` use it. */
static void use_frames(lw_chat_format format)
{
    lw_frame frame = {0};
    lw_status status = lw_frame_first(&frame, format, "Be brief.");
    check_frame(&frame, status);
    bool rewrites = false;
    if (status == LW_OK && fuzz_ok(lw_frame_rewrites(&rewrites, format, NULL))) {
        lw_reply reply = rewrites ? (lw_reply){"</think> so ", 12, true} : (lw_reply){0};
        check_frame(&frame, lw_frame_next(&frame, format, NULL, reply));
    }
}

static bool run(lw_string input)
{
    lw_string file = fuzz_take(&input);
    test_path path = test_write_file(fuzz_folder(), "own.jinja", file.text, file.length);
    lw_chat_template *loaded = NULL;
    if (!fuzz_ok(lw_chat_template_load(&loaded, path.text))) {
        return false;
    }
    assert_true(lw_utf8_is_valid(loaded->source, loaded->length));
    bool ok = fuzz_use_template(tokenizer, loaded, input);
    if (ok) {
        use_frames(lw_chat_format_of(tokenizer, loaded));
    }
    lw_chat_template_free(loaded);
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_words};
