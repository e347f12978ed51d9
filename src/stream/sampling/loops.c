#include "stream/sampling/loops.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

enum {
    /* N-grams that share a count can only seem staler, and never a thousand in a row. */
    COUNTS = 1 << 18,
    STALE_TIMES = 3
};

#define ANY_NUMBER UINT64_MAX

lw_status lw_loops_init(lw_loops *out)
{
    *out = (lw_loops){.counts = lw_alloc(COUNTS, 1)};
    return out->counts ? LW_OK : LW_ERROR_MEMORY;
}

void lw_loops_free(lw_loops *loops)
{
    free(loops->counts);
}

/* Moves the n-gram on by a symbol, and counts it. `kind` keeps the two comparisons apart. */
static bool is_stale(uint8_t *counts, lw_ngram *ngram, uint64_t symbol, uint64_t kind)
{
    ngram->symbols[ngram->count++ % LW_LOOP_NGRAM] = symbol;
    uint64_t hash = kind;
    for (size_t i = 0; i < LW_LOOP_NGRAM; i++) {
        hash = lw_random_next(&(uint64_t){hash ^ ngram->symbols[(ngram->count + i) % LW_LOOP_NGRAM]});
    }
    uint8_t *count = &counts[hash % COUNTS];
    if (*count == STALE_TIMES) {
        return true;
    }
    ++*count;
    return false;
}

bool lw_loops_push(lw_loops *loops, lw_token token, lw_string bytes)
{
    bool has_digit = false;
    bool has_letter = false;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.text[i];
        has_digit = has_digit || (byte >= '0' && byte <= '9');
        has_letter = has_letter || byte >= 0x80 || ((byte | 0x20U) >= 'a' && (byte | 0x20U) <= 'z');
    }
    bool is_number = has_digit && !has_letter;
    bool goes_on = is_number && loops->in_number; /* a number is one symbol, whatever its length */
    loops->in_number = is_number;

    bool repeats = is_stale(loops->counts, &loops->exact, (uint64_t)token, 0);
    bool resembles = goes_on || is_stale(loops->counts, &loops->numbers_alike,
                                         is_number ? ANY_NUMBER : (uint64_t)token, 1);
    loops->stale = repeats || resembles ? loops->stale + (repeats || has_letter) : 0;
    return loops->stale >= LW_LOOP_TOKENS;
}
