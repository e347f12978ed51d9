#include "base/nearest.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum {
    MOST_SLIPS = 3,
    LETTERS_PER_SLIP = 3,
    LEAST_START = 2,

    /* An abbreviation is likelier than a slip, and a longer form than three. */
    COST_OF_ABBREVIATION = 1,
    COST_OF_SLIP = 2,
    COST_OF_LONGER_FORM = 5
};

typedef struct folded {
    char text[LW_NEAREST_BYTES];
} folded;

/* In lower case, whatever the locale, and without the marks of an option or a command. */
static folded fold(const char *text, size_t length)
{
    folded out = {""};
    for (size_t i = 0, used = 0; i < length; i++) {
        char c = text[i];
        if (used > 0 || (c != '-' && c != '/')) {
            out.text[used++] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
        }
    }
    return out;
}

static void drop_extensions(char *typed, char *word)
{
    char *own = strrchr(typed, '.');
    char *other = strrchr(word, '.');
    if (other && other > word && (!own || strcmp(own, other) == 0)) {
        *other = '\0';
        typed[own ? own - typed : (ptrdiff_t)strlen(typed)] = '\0';
    }
}

/* The optimal string alignment distance: a slip adds, drops or changes a letter, or swaps two neighbours. */
static size_t count_slips(const char *a, const char *b)
{
    size_t rows[3][LW_NEAREST_BYTES] = {{0}};
    size_t height = strlen(a);
    size_t width = strlen(b);
    for (size_t i = 0; i <= height; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        for (size_t k = 0; k <= width; k++) {
            if (i == 0 || k == 0) {
                row[k] = i + k;
                continue;
            }
            row[k] = lw_min(lw_min(above[k], row[k - 1]) + 1, above[k - 1] + (a[i - 1] != b[k - 1]));
            if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1]) {
                row[k] = lw_min(row[k], rows[(i + 1) % 3][k - 2] + 1);
            }
        }
    }
    return rows[height % 3][width];
}

static bool is_start_of(const char *start, const char *whole)
{
    return strlen(start) >= LEAST_START && strncmp(start, whole, strlen(start)) == 0;
}

/* SIZE_MAX if they are not near. */
static size_t cost_of(const char *typed, const char *word, bool only_slips)
{
    size_t slips = count_slips(typed, word);
    size_t allowed = lw_min(MOST_SLIPS, lw_max(strlen(typed), strlen(word)) / LETTERS_PER_SLIP);
    size_t cost = slips <= allowed ? slips * COST_OF_SLIP : SIZE_MAX;
    if (!only_slips && is_start_of(typed, word)) {
        return lw_min(cost, COST_OF_ABBREVIATION);
    }
    return !only_slips && is_start_of(word, typed) ? lw_min(cost, COST_OF_LONGER_FORM) : cost;
}

bool lw_nearest_offer(lw_nearest *nearest, const char *word)
{
    size_t length = strlen(word);
    if (length >= LW_NEAREST_BYTES || nearest->length >= LW_NEAREST_BYTES) {
        return false;
    }
    folded typed = fold(nearest->typed, nearest->length);
    folded other = fold(word, length);
    drop_extensions(typed.text, other.text);
    size_t cost = cost_of(typed.text, other.text, nearest->only_slips);
    bool is_nearer = !nearest->best[0] || cost < nearest->cost ||
                     (cost == nearest->cost && length < strlen(nearest->best));
    if (cost == SIZE_MAX || !is_nearer) {
        return false;
    }
    memcpy(nearest->best, word, length + 1);
    nearest->cost = cost;
    return true;
}

lw_suggestion lw_did_you_mean(const lw_nearest *nearest, const char *otherwise)
{
    lw_suggestion out;
    if (nearest->best[0]) {
        (void)snprintf(out.text, sizeof out.text, "; did you mean %s?", nearest->best);
    } else {
        (void)snprintf(out.text, sizeof out.text, "%s", otherwise);
    }
    return out;
}
