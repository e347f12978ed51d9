/* An exact search that reads little. A few channels pick a first guess, and every other embedding is dropped
 * as soon as part of its residual reaches the best whole one. */
#include "base/memory.h"
#include "field/packets.h"

enum {
    GUESS_VALUES = 16,
    STEP = 64,
    ROWS_AHEAD = 8
};

typedef struct token_search {
    const float *known;
    const lw_packets *vocabulary;
    float scale;
    const lw_field_kernels *kernels;
} token_search;

static float residual(const token_search *s, size_t token, size_t begin, size_t end)
{
    return s->kernels->residual(s->known + begin, lw_packet(s->vocabulary, 0, token, begin),
                                lw_packets_type(s->vocabulary), s->scale, end - begin);
}

/* Stops once it reaches `bound`. */
static float whole_residual(const token_search *s, size_t token, float bound)
{
    size_t width = s->vocabulary->width;
    float sum = 0;
    for (size_t at = 0; at < width && sum < bound; at += STEP) {
        sum += residual(s, token, at, lw_min(at + STEP, width));
    }
    return sum;
}

static size_t guess(const token_search *s)
{
    size_t begin = 0;
    while (begin < s->vocabulary->width && isnan(s->known[begin])) {
        begin++;
    }
    size_t end = begin;
    for (size_t count = 0; end < s->vocabulary->width && count < GUESS_VALUES; end++) {
        count += isnan(s->known[end]) ? 0 : 1;
    }
    size_t best = 0;
    float least = INFINITY;
    for (size_t token = 0; token < s->vocabulary->length && least > 0; token++) {
        size_t ahead = lw_min(token + ROWS_AHEAD, s->vocabulary->length - 1);
        lw_prefetch(lw_packet(s->vocabulary, 0, ahead, begin), (end - begin) * sizeof(float));
        float found = residual(s, token, begin, end);
        best = found < least ? token : best;
        least = found < least ? found : least;
    }
    return best;
}

const void *lw_nearest_embedding(const float *known, const lw_rectifier *rectifier, const lw_kernels *kernels)
{
    token_search s = {known, rectifier->vocabulary, rectifier->vocabulary_scale, &kernels->field};
    size_t best = guess(&s);
    float least = whole_residual(&s, best, INFINITY);
    least = isnan(least) ? INFINITY : least;
    for (size_t token = 0; token < s.vocabulary->length && least > 0; token++) {
        float found = whole_residual(&s, token, least);
        best = found < least ? token : best;
        least = found < least ? found : least;
    }
    return least < INFINITY ? lw_packet(s.vocabulary, 0, best, 0) : NULL;
}
