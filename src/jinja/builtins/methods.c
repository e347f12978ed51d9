/* The methods of strings, mappings and loops. */
#include <utf8proc.h>

#include "jinja/builtins/builtin.h"
#include "jinja/print.h"

static bool is_among(int32_t code, const char *characters)
{
    return code > 0 && code < 0x80 && strchr(characters, code);
}

static bool starts_word(jinja_case wanted, int32_t before)
{
    utf8proc_category_t category = utf8proc_category(before);
    if (wanted == JINJA_TITLE) {
        return category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LT;
    }
    return wanted == JINJA_SPACED_TITLE && (jinja_is_space(before) || is_among(before, "-({[<"));
}

jinja_text jinja_change_case(jinja_machine *m, jinja_text text, jinja_case wanted)
{
    jinja_builder out = {0};
    int32_t before = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t code = 0;
        size_t next = jinja_decode(&code, text, at);
        if (code < 0) {
            jinja_put(m, &out, jinja_part(text, at, next));
        } else {
            bool is_upper =
                wanted == JINJA_UPPER || (wanted != JINJA_LOWER && (at == 0 || starts_word(wanted, before)));
            jinja_put_code(m, &out, is_upper ? utf8proc_toupper(code) : utf8proc_tolower(code),
                           jinja_piece_at(text, at).origin);
        }
        before = code;
        at = next;
    }
    return jinja_built(&out);
}

static jinja_value change_case(jinja_machine *m, const jinja_call *call)
{
    return jinja_string(jinja_change_case(m, call->self.text, (jinja_case)call->variant));
}

jinja_value jinja_strip_method(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = jinja_print(m, call->self);
    bool has_set = jinja_is_set(call->at[0]);
    jinja_text set = has_set ? jinja_need_text(m, call->at[0]) : jinja_own("");
    if (set.length > JINJA_BYTES_PER_STEP) { /* each character may be sought in all of it */
        jinja_scan(m, text.length * set.length);
    }
    jinja_text kept = jinja_strip(text, (jinja_side)call->variant, has_set ? &set : NULL);
    jinja_scan(m, text.length - kept.length);
    return jinja_string(kept);
}

/* A count below zero, or none at all, means no limit. */
static uint64_t read_limit(jinja_machine *m, jinja_value count)
{
    return jinja_is_set(count) ? (uint64_t)jinja_need_whole(m, count) : UINT64_MAX;
}

jinja_value jinja_replace_method(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = jinja_need_text(m, call->self);
    jinja_text old = jinja_need_text(m, call->at[0]);
    jinja_text new = jinja_need_text(m, call->at[1]);
    jinja_builder out = {0};
    size_t written = 0;
    size_t from = 0;
    for (uint64_t left = read_limit(m, call->at[2]); left > 0 && from <= text.length; left--) {
        size_t at = jinja_find(m, text, old, from);
        if (at == JINJA_NOWHERE) {
            break;
        }
        jinja_put(m, &out, jinja_part(text, written, at));
        jinja_put(m, &out, new);
        written = at + old.length;
        int32_t code = 0;
        from = old.length > 0 ? written : jinja_decode(&code, text, at); /* "" is before each character */
    }
    jinja_put(m, &out, jinja_part(text, written, text.length));
    return jinja_string(jinja_built(&out));
}

static jinja_value has_affix(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = call->self.text;
    jinja_value only = call->at[0];
    jinja_list choices = only.kind == JINJA_TUPLE ? only.list : (jinja_list){&only, 1, 1};
    for (size_t i = 0; i < choices.count; i++) {
        jinja_text affix = jinja_need_text(m, choices.items[i]);
        jinja_scan(m, affix.length);
        if (affix.length <= text.length &&
            memcmp(text.bytes + (call->variant == JINJA_END ? text.length - affix.length : 0), affix.bytes,
                   affix.length) == 0) {
            return jinja_boolean(true);
        }
    }
    return jinja_boolean(false);
}

static jinja_value remove_affix(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = call->self.text;
    size_t length = jinja_need_text(m, call->at[0]).length;
    if (!jinja_truth(has_affix(m, call))) {
        return call->self;
    }
    return jinja_string(call->variant == JINJA_END ? jinja_part(text, 0, text.length - length)
                                                   : jinja_part(text, length, text.length));
}

static jinja_list split_words(jinja_machine *m, jinja_text text, uint64_t limit)
{
    jinja_scan(m, text.length);
    jinja_list words = {0};
    for (text = jinja_strip(text, JINJA_START, NULL); text.length > 0;) {
        size_t end = words.count < limit ? 0 : text.length;
        while (end < text.length) {
            int32_t code = 0;
            size_t next = jinja_decode(&code, text, end);
            if (jinja_is_space(code)) {
                break;
            }
            end = next;
        }
        jinja_push(m, &words, jinja_string(jinja_part(text, 0, end)));
        text = jinja_strip(jinja_part(text, end, text.length), JINJA_START, NULL);
    }
    return words;
}

static jinja_value split(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = call->self.text;
    uint64_t limit = read_limit(m, call->at[1]);
    if (!jinja_is_set(call->at[0])) {
        return jinja_collection(JINJA_LIST, split_words(m, text, limit));
    }
    jinja_text separator = jinja_need_text(m, call->at[0]);
    if (separator.length == 0) {
        JINJA_FAIL(m, "the separator of `split` is empty");
    }
    jinja_list parts = {0};
    size_t from = 0;
    for (size_t at = 0;
         parts.count < limit && (at = jinja_find(m, text, separator, from)) != JINJA_NOWHERE;) {
        jinja_push(m, &parts, jinja_string(jinja_part(text, from, at)));
        from = at + separator.length;
    }
    jinja_push(m, &parts, jinja_string(jinja_part(text, from, text.length)));
    return jinja_collection(JINJA_LIST, parts);
}

jinja_list jinja_split_lines(jinja_machine *m, jinja_text text)
{
    jinja_scan(m, text.length);
    jinja_list lines = {0};
    size_t from = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t code = 0;
        size_t next = jinja_decode(&code, text, at);
        if (is_among(code, "\n\r\v\f\x1C\x1D\x1E") || code == 0x85 || code == 0x2028 || code == 0x2029) {
            jinja_push(m, &lines, jinja_string(jinja_part(text, from, at)));
            next += code == '\r' && next < text.length && text.bytes[next] == '\n';
            from = next;
        }
        at = next;
    }
    if (from < text.length) {
        jinja_push(m, &lines, jinja_string(jinja_part(text, from, text.length)));
    }
    return lines;
}

static jinja_value split_lines(jinja_machine *m, const jinja_call *call)
{
    return jinja_collection(JINJA_LIST, jinja_split_lines(m, call->self.text));
}

static jinja_value find(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = call->self.text;
    size_t at = jinja_find(m, text, jinja_need_text(m, call->at[0]), 0);
    return jinja_integer(at == JINJA_NOWHERE ? -1
                                             : (int64_t)jinja_count_characters(m, jinja_part(text, 0, at)));
}

static jinja_value join(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = jinja_iterate(m, call->at[0]);
    jinja_spend(m, list.count);
    jinja_builder out = {0};
    for (size_t i = 0; i < list.count; i++) {
        jinja_put(m, &out, i > 0 ? call->self.text : jinja_own(""));
        jinja_put(m, &out, jinja_need_text(m, list.items[i]));
    }
    return jinja_string(jinja_built(&out));
}

static jinja_value format(jinja_machine *m, const jinja_call *call)
{
    jinja_text text = call->self.text;
    jinja_scan(m, text.length);
    jinja_builder out = {0};
    size_t used = 0;
    for (size_t at = 0; at < text.length; at++) {
        jinja_text next = jinja_part(text, at, at + 1);
        if (is_among(text.bytes[at], "{}")) {
            jinja_text field = jinja_part(text, at, lw_min(at + 2, text.length));
            if (jinja_text_is(field, "{}") && used < call->given.positional.count) {
                next = jinja_print(m, call->given.positional.items[used++]);
            } else if (!jinja_text_is(field, "{{") && !jinja_text_is(field, "}}")) {
                JINJA_LACK(m, "`format` with anything but an argument for each `{}` is not supported");
            }
            at++;
        }
        jinja_put(m, &out, next);
    }
    return jinja_string(jinja_built(&out));
}

const jinja_builtin jinja_string_methods[] = {
    {"lower", change_case, JINJA_LOWER, {0}},
    {"upper", change_case, JINJA_UPPER, {0}},
    {"capitalize", change_case, JINJA_CAPITAL, {0}},
    {"title", change_case, JINJA_TITLE, {0}},
    {"strip", jinja_strip_method, JINJA_BOTH, {"chars"}},
    {"lstrip", jinja_strip_method, JINJA_START, {"chars"}},
    {"rstrip", jinja_strip_method, JINJA_END, {"chars"}},
    {"startswith", has_affix, JINJA_START, {"prefix"}},
    {"endswith", has_affix, JINJA_END, {"suffix"}},
    {"removeprefix", remove_affix, JINJA_START, {"prefix"}},
    {"removesuffix", remove_affix, JINJA_END, {"suffix"}},
    {"replace", jinja_replace_method, 0, {"old", "new", "count"}},
    {"split", split, 0, {"sep", "maxsplit"}},
    {"splitlines", split_lines, 0, {0}},
    {"find", find, 0, {"sub"}},
    {"join", join, 0, {"iterable"}},
    {"format", format, 0, {JINJA_ANY}},
    {0},
};

static jinja_value view(jinja_machine *m, const jinja_call *call)
{
    return jinja_collection(JINJA_VIEW, jinja_take_column(m, call->self.list, (jinja_column)call->variant));
}

static jinja_value get(jinja_machine *m, const jinja_call *call)
{
    jinja_need_key(m, call->at[0]);
    const jinja_value *found = jinja_look_up(m, call->self.list, call->at[0]);
    if (found) {
        return *found;
    }
    return jinja_is_given(call->at[1]) ? call->at[1] : jinja_none();
}

const jinja_builtin jinja_mapping_methods[] = {
    {"keys", view, JINJA_KEYS, {0}},
    {"values", view, JINJA_VALUES, {0}},
    {"items", view, JINJA_ITEMS, {0}},
    {"get", get, 0, {"key", "default"}},
    {0},
};

static jinja_value cycle(jinja_machine *m, const jinja_call *call)
{
    jinja_list choices = call->given.positional;
    if (choices.count == 0) {
        JINJA_FAIL(m, "`cycle` has nothing to choose from");
    }
    return choices.items[call->self.loop->index % choices.count];
}

const jinja_builtin jinja_loop_methods[] = {
    {"cycle", cycle, 0, {JINJA_ANY}},
    {0},
};
