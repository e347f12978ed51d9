#include "document/numbering.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MOST_NUMBERINGS = 16384,
    GREATEST_NUMBER = 1000000000,
    GREATEST_ROMAN = 3999,
    LETTERS = 26,
    MOST_REPEATS = 8 /* of a letter: z is followed by aa, then bb */
};

lw_status lw_numberings_add(lw_numbering **out, lw_numberings *all, const char *name, const char *document)
{
    if (all->count == MOST_NUMBERINGS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the document has more than %d styles of list", document,
                       MOST_NUMBERINGS);
    }
    LW_TRY(LW_RESERVE(all->items, all->capacity, all->count + 1));
    all->places = all->places ? all->places : json_object();
    if (json_object_set_new_nocheck(all->places, name ? name : "", json_integer((json_int_t)all->count)) !=
        0) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its lists", document);
    }
    *out = &all->items[all->count++];
    for (size_t i = 0; i < LW_LIST_LEVELS; i++) {
        (*out)->levels[i] = (lw_list_level){.start = 1, .next = 1, .shown = 1};
    }
    return LW_OK;
}

lw_numbering *lw_numberings_find(const lw_numberings *all, const char *name)
{
    const json_t *place = name ? json_object_get(all->places, name) : NULL;
    return place ? &all->items[json_integer_value(place)] : NULL;
}

void lw_numberings_free(lw_numberings *all)
{
    json_decref(all->places);
    free(all->items);
}

void lw_list_level_set_pattern(lw_list_level *level, const char *pattern)
{
    size_t length = lw_utf8_fit(pattern, strlen(pattern), sizeof level->pattern - 1);
    (void)snprintf(level->pattern, sizeof level->pattern, "%.*s", (int)length, pattern);
}

void lw_numbering_restart(lw_numbering *numbering, size_t level, long number)
{
    numbering->levels[level].next = numbering->levels[level].shown = number;
}

static lw_phrase roman(long number, bool is_capital)
{
    static const struct {
        long value;
        const char *signs[2];
    } parts[] = {{1000, {"m", "M"}}, {900, {"cm", "CM"}}, {500, {"d", "D"}}, {400, {"cd", "CD"}},
                 {100, {"c", "C"}},  {90, {"xc", "XC"}},  {50, {"l", "L"}},  {40, {"xl", "XL"}},
                 {10, {"x", "X"}},   {9, {"ix", "IX"}},   {5, {"v", "V"}},   {4, {"iv", "IV"}},
                 {1, {"i", "I"}}};
    lw_phrase out = {""};
    for (size_t i = 0; i < LW_COUNT(parts); i++) {
        for (; number >= parts[i].value; number -= parts[i].value) {
            out = lw_phrase_of("%s%s", out.text, parts[i].signs[is_capital]);
        }
    }
    return out;
}

static lw_phrase spell(const lw_list_level *level, bool is_legal)
{
    long number = level->shown;
    if (level->format == '0' || is_legal) {
        return lw_phrase_of("%0*ld", level->format == '0' ? 2 : 1, number);
    }
    if ((level->format == 'i' || level->format == 'I') && number > 0 && number <= GREATEST_ROMAN) {
        return roman(number, level->format == 'I');
    }
    if ((level->format == 'a' || level->format == 'A') && number > 0 &&
        number <= (long)LETTERS * MOST_REPEATS) {
        lw_phrase out = {""};
        memset(out.text, level->format + (int)((number - 1) % LETTERS), (size_t)((number - 1) / LETTERS + 1));
        return out;
    }
    return level->format && level->format != '-' ? lw_phrase_of("%ld", number) : (lw_phrase){""};
}

lw_phrase lw_numbering_next(lw_numbering *numbering, size_t level)
{
    lw_list_level *own = &numbering->levels[level];
    own->shown = own->next++;
    for (size_t i = 0; i < LW_LIST_LEVELS; i++) {
        lw_list_level *other = &numbering->levels[i];
        if (i > level) {
            lw_numbering_restart(numbering, i, other->start);
        } else if (other->next == other->shown) { /* a level that was skipped counts as begun */
            other->next++;
        }
    }
    if (own->format == '-') {
        return (lw_phrase){"-"};
    }
    lw_phrase out = {""};
    for (const char *at = own->pattern; *at; at++) {
        bool is_number = at[0] == '%' && at[1] >= '1' && at[1] <= '0' + LW_LIST_LEVELS;
        lw_phrase part =
            is_number ? spell(&numbering->levels[*++at - '1'], own->is_legal) : lw_phrase_of("%c", *at);
        out = lw_phrase_of("%s%s", out.text, part.text);
    }
    return strlen(out.text) < sizeof out.text / 2 ? out : (lw_phrase){"-"};
}

long lw_attribute_number(const char *text, long otherwise)
{
    long number = text && *text ? strtol(text, NULL, 10) : otherwise;
    return number < 0 ? 0 : number > GREATEST_NUMBER ? GREATEST_NUMBER : number;
}
