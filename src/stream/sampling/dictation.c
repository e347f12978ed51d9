#include "stream/sampling/dictation.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"

#define FIRST "1. "
#define PLACE " (line " /* may follow an item's own words */

enum {
    MOST_TIMES = 2, /* a model may copy it while it thinks, and again to answer */
    SURE_BYTES = 24 /* of the first item, which show that it is being copied and not told in other words */
};

static bool starts_with(lw_string text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static lw_string after(lw_string text, size_t bytes)
{
    return (lw_string){text.text + bytes, text.length - bytes};
}

/* All of it, if the ending is not there. */
static lw_string before(lw_string text, const char *ending)
{
    const char *end = memmem(text.text, text.length, ending, strlen(ending));
    return (lw_string){text.text, end ? (size_t)(end - text.text) : text.length};
}

lw_string lw_find_list(lw_string notes)
{
    size_t start = before(notes, "\n" FIRST).length;
    return before(after(notes, lw_min(start + 1, notes.length)), "\n\n");
}

/* The rest of the list, from within its first item. A bullet takes the place of each number. */
static lw_status write_rest(char **out, lw_string rest, const char *bullet)
{
    for (bool is_first = true;; is_first = false) {
        lw_string line = before(rest, "\n");
        size_t number = before(line, ". ").length;
        bool is_item = !is_first && number < line.length && *line.text != '[';
        lw_string kept = is_item && bullet ? after(line, number + strlen(". ")) : line;
        LW_TRY(lw_append(out, "%s%s%.*s", is_first ? "" : "\n", is_item && bullet ? bullet : "",
                         (int)kept.length, kept.text));
        if (line.length == rest.length) {
            return LW_OK;
        }
        rest = after(rest, line.length + 1);
    }
}

static lw_status begin_if_copying(lw_dictation *d, lw_string list, const lw_tokenizer *tokenizer)
{
    static const char *const markers[] = {FIRST, "- ", "* "};
    lw_string line = {d->line, d->line_length};
    size_t marker = 0;
    while (marker < LW_COUNT(markers) && !starts_with(line, markers[marker])) {
        marker++;
    }
    if (marker == LW_COUNT(markers)) {
        return LW_OK;
    }
    lw_string copied = after(line, strlen(markers[marker]));
    lw_string items = after(list, strlen(FIRST));
    lw_string first = before(items, "\n");
    if (copied.length < lw_min(SURE_BYTES, before(first, PLACE).length) || copied.length > first.length ||
        memcmp(copied.text, first.text, copied.length) != 0 ||
        lw_utf8_fit(items.text, items.length, copied.length) < copied.length) {
        return LW_OK;
    }
    char *rest = NULL;
    d->times++;
    lw_status status = write_rest(&rest, after(items, copied.length), marker > 0 ? markers[marker] : NULL);
    status = status == LW_OK ? lw_encode_sequel(tokenizer, rest, strlen(rest), lw_token_list_add, &d->tokens)
                             : status;
    free(rest);
    return status;
}

lw_status lw_dictation_follow(lw_dictation *dictation, lw_string text, lw_string list,
                              const lw_tokenizer *tokenizer)
{
    lw_dictation *d = dictation;
    if (!starts_with(list, FIRST) || d->times == MOST_TIMES) {
        return LW_OK;
    }
    /* A dictated line is never the start of a copy, though it may be like the first. */
    bool is_dictated = d->given > 0;
    for (size_t i = 0; i < text.length; i++) {
        d->line[d->line_length % sizeof d->line] = text.text[i];
        d->line_length = text.text[i] == '\n' ? 0 : d->line_length + 1;
    }
    d->line_length = is_dictated ? sizeof d->line + 1 : d->line_length;
    return d->line_length <= sizeof d->line ? begin_if_copying(d, list, tokenizer) : LW_OK;
}

lw_token lw_dictation_next(lw_dictation *dictation)
{
    if (dictation->given < dictation->tokens.count) {
        return dictation->tokens.items[dictation->given++];
    }
    dictation->tokens.count = dictation->given = 0;
    return LW_NO_TOKEN;
}

void lw_dictation_free(lw_dictation *dictation)
{
    free(dictation->tokens.items);
}
