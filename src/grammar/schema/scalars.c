/* The null, booleans, numbers and strings of a case. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "grammar/schema/compiler.h"

#define MOST_COUNT 0x1p31 /* of characters, items or members; no reply comes near it */

static size_t read_count(lw_compiler *c, json_t *schema, const char *keyword, size_t absent)
{
    json_t *value = lw_keyword(c, schema, keyword, LW_IS_NUMBER);
    double count = json_number_value(value);
    if (count < 0 || count != floor(count)) {
        lw_refuse_keyword(c, schema, keyword, "must be a whole number, and not below 0");
    }
    return value ? (size_t)fmin(count, MOST_COUNT) : absent;
}

void lw_read_counts(size_t *least, size_t *most, lw_compiler *c, lw_case found, const char *least_key,
                    const char *most_key)
{
    *least = 0;
    *most = SIZE_MAX;
    for (const lw_term *term = found.terms; term; term = term->next) {
        *least = lw_max(*least, read_count(c, term->schema, least_key, 0));
        *most = lw_min(*most, read_count(c, term->schema, most_key, SIZE_MAX));
    }
}

lw_dfa lw_compile_pattern(lw_compiler *c, json_t *schema, const char *keyword, lw_string pattern)
{
    size_t index = lw_intern(&c->build, &c->patterns, pattern.text, pattern.length);
    if (!c->patterns.items[index].value) {
        const char *flaw = NULL;
        lw_dfa *dfa = lw_build_alloc(&c->build, 1, sizeof *dfa);
        *dfa = lw_dfa_of_pattern(&c->build, &flaw, pattern);
        if (flaw) {
            char why[256];
            (void)snprintf(why, sizeof why, "cannot be enforced: /%.*s/ has %s",
                           (int)lw_utf8_fit(pattern.text, pattern.length, 100), pattern.text, flaw);
            lw_refuse_keyword(c, schema, keyword, why);
        }
        c->patterns.items[index].value = dfa;
    }
    return *(const lw_dfa *)c->patterns.items[index].value;
}

static bool is_listed(lw_compiler *c, const json_t *values, json_t *value)
{
    lw_build_spend(&c->build, json_array_size(values));
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *item = json_array_get(values, i);
        bool is_mixed =
            json_is_number(item) && json_is_number(value) && json_typeof(item) != json_typeof(value);
        if (is_mixed ? json_number_value(item) == json_number_value(value) : json_equal(item, value)) {
            return true;
        }
    }
    return false;
}

/* The values that every list of a case has. */
typedef struct value_list {
    json_t **items; /* NULL if it has no list */
    size_t count;
} value_list;

static value_list list_values(lw_compiler *c, lw_case found)
{
    value_list list = {0};
    const json_t *first = NULL;
    for (const lw_term *term = found.terms; term; term = term->next) {
        const json_t *values = lw_listed_values(c, term->schema);
        if (!values || values == first) {
            continue;
        }
        size_t count = first ? list.count : json_array_size(values);
        list = (value_list){first ? list.items : lw_build_scratch(&c->build, count, sizeof(json_t *)), 0};
        for (size_t i = 0; i < count; i++) {
            json_t *value = first ? list.items[i] : json_array_get(values, i);
            if (!first || is_listed(c, values, value)) {
                list.items[list.count++] = value;
            }
        }
        first = first ? first : values;
    }
    return list;
}

static lw_numbers read_numbers(lw_compiler *c, lw_case found)
{
    static const char *const bounds[][2] = {{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}};

    lw_numbers numbers = lw_all_numbers(!(found.types & LW_FRACTIONS));
    for (const lw_term *term = found.terms; term; term = term->next) {
        for (size_t side = 0; side < 2; side++) {
            const json_t *bound = lw_keyword(c, term->schema, bounds[side][0], LW_IS_NUMBER);
            const json_t *exclusive =
                lw_keyword(c, term->schema, bounds[side][1], LW_IS_NUMBER | LW_IS_BOOLEAN);
            if (bound) {
                lw_numbers_limit(&numbers, bound, side, json_is_true(exclusive));
            }
            if (json_is_number(exclusive)) {
                lw_numbers_limit(&numbers, exclusive, side, true);
            }
            lw_build_spend(&c->build, bound || exclusive ? 100 : 0);
        }
        const json_t *factor = lw_keyword(c, term->schema, "multipleOf", LW_IS_NUMBER);
        if (factor && !lw_numbers_divide(&numbers, factor)) {
            lw_refuse_keyword(c, term->schema, "multipleOf",
                              "must be above 0, with at most 18 digits on each side of the point");
        }
    }
    return numbers;
}

static bool list_numbers(lw_compiler *c, lw_case found, value_list list, lw_shape_fn on_shape, void *user)
{
    lw_numbers all = read_numbers(c, found);
    for (size_t i = 0; i < (list.items ? list.count : 1); i++) {
        lw_value_shape shape = {LW_VALUE_NUMBER, .numbers = all};
        if (list.items && !json_is_number(list.items[i])) {
            continue;
        }
        if (list.items) {
            lw_build_spend(&c->build, json_is_real(list.items[i]) ? 200 : 1);
            lw_numbers_limit(&shape.numbers, list.items[i], false, false);
            lw_numbers_limit(&shape.numbers, list.items[i], true, false);
            shape.numbers.is_whole = all.is_whole || json_is_integer(list.items[i]);
        }
        if (lw_numbers_exist(&shape.numbers) && on_shape(c, &shape, user)) {
            return true;
        }
    }
    return false;
}

static lw_dfa words_of(lw_compiler *c, value_list list)
{
    lw_string *words = lw_build_scratch(&c->build, list.count, sizeof *words);
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (json_is_string(list.items[i])) {
            words[count++] = lw_string_of(list.items[i]);
        }
    }
    return lw_dfa_of_words(&c->build, words, count);
}

static void narrow(lw_compiler *c, lw_dfa *dfa, lw_dfa_operation operation, lw_dfa other)
{
    if (dfa->count == 0 && operation == LW_DFA_AND) {
        *dfa = other;
    } else {
        *dfa = lw_dfa_combine(&c->build, dfa->count > 0 ? *dfa : lw_dfa_of_lengths(&c->build, 0, SIZE_MAX),
                              operation, other);
    }
}

static lw_string_set read_strings(lw_compiler *c, lw_case found, value_list list)
{
    size_t least = 0;
    size_t most = 0;
    lw_read_counts(&least, &most, c, found, "minLength", "maxLength");
    lw_dfa dfa = list.items ? words_of(c, list) : (lw_dfa){0};
    for (const lw_term *term = found.terms; term; term = term->next) {
        json_t *schema = term->schema;
        const json_t *pattern = lw_keyword(c, schema, "pattern", LW_IS(STRING));
        if (pattern) {
            narrow(c, &dfa, LW_DFA_AND, lw_compile_pattern(c, schema, "pattern", lw_string_of(pattern)));
        }
        const lw_string_format *format = lw_find_format(json_string_value(json_object_get(schema, "format")));
        if (format && !format->pattern) {
            lw_refuse_keyword(c, schema, "format", "cannot be enforced for regex and uri-template");
        }
        if (format) {
            narrow(c, &dfa, LW_DFA_AND,
                   lw_compile_pattern(c, schema, "format",
                                      (lw_string){format->pattern, strlen(format->pattern)}));
            most = lw_min(most, format->most);
        }
        json_t *outside = json_object_get(schema, LW_KEY_OUTSIDE);
        pattern = json_object_get(outside, "pattern");
        if (outside) {
            narrow(c, &dfa, LW_DFA_AND_NOT,
                   pattern ? lw_compile_pattern(c, NULL, "pattern", lw_string_of(pattern))
                           : words_of(c, list_values(c, (lw_case){.terms = &(lw_term){.schema = outside}})));
        }
    }
    return lw_string_set_of(&c->build, dfa, least, most);
}

bool lw_list_scalars(lw_compiler *c, lw_case found, lw_shape_fn on_shape, void *user)
{
    value_list list = list_values(c, found);
    unsigned types = list.items ? 0 : LW_ALL_TYPES;
    for (size_t i = 0; list.items && i < list.count; i++) {
        types |= lw_type_of_value(list.items[i]);
    }
    types &= found.types;
    for (lw_value_kind kind = 0; kind < LW_VALUE_NUMBER; kind++) {
        if ((types & 1U << kind) && on_shape(c, &(lw_value_shape){.kind = kind}, user)) {
            return true;
        }
    }
    if ((types & LW_ALL_NUMBERS) && list_numbers(c, found, list, on_shape, user)) {
        return true;
    }
    if (!(types & 1 << LW_VALUE_STRING)) {
        return false;
    }
    lw_value_shape shape = {LW_VALUE_STRING, .strings = read_strings(c, found, list)};
    return lw_string_set_lives(&shape.strings, 0, 0) && on_shape(c, &shape, user);
}
