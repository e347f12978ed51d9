/* What becomes of logits on the device. */

/* The greatest logit has the least rank, but one that is not finite has less. shortlist.c reads them back. */
FUNCTION uint64_t rank_of(float logit, uint32_t token)
{
    uint32_t bits = bits_of_float(logit + 0.0F); /* there is one zero */
    uint32_t order = bits >> 31 ? bits : 0x7FFFFFFFU - bits;
    return (uint64_t)(isfinite(logit) ? order : 0) << 32 | token;
}

/* Each work group picks the least ranks of its share, in no order, and fills up with the greatest rank. */
KERNEL(shortlist, LW_GPU_THREADS)
{
    BEGIN(lw_shortlist_arguments);
    SHARED uint32_t tallies[DIGITS];
    SHARED uint32_t found;
    uint32_t first = GROUP * a.share;
    uint32_t count = min(a.share, a.count - first);
    GLOBAL uint64_t *ranks = a.ranks + first;
    GLOBAL uint64_t *winners = a.winners + GROUP * a.wanted;
    UNROLL_8 for (uint32_t i = THREAD; a.logits && i < count; i += THREADS)
    {
        ranks[i] = rank_of(a.logits[first + i], first + i);
    }
    for (uint32_t i = count + THREAD; i < a.wanted; i += THREADS) {
        winners[i] = ~(uint64_t)0;
    }
    if (THREAD == 0) {
        found = 0;
    }
    uint64_t bound = bound_of_least(ranks, count, min(a.wanted, count), tallies);
    for (uint32_t i = THREAD; i < count; i += THREADS) {
        if (ranks[i] <= bound) {
            winners[count_up(&found)] = ranks[i];
        }
    }
}

/* For the guide: from logits to their softmax. A work group for each row. */
KERNEL(soften, LW_GPU_THREADS)
{
    BEGIN(lw_surprise_arguments);
    GLOBAL float *x = a.logits + GROUP * a.length;
    float greatest = -INFINITY;
    for (uint32_t i = THREAD; i < a.vocab; i += THREADS) {
        greatest = fmax(greatest, x[i] + a.biases[i]);
    }
    greatest = group_max(crew, greatest);
    float total = 0;
    for (uint32_t i = THREAD; i < a.vocab; i += THREADS) {
        total += exp(x[i] + a.biases[i] - greatest);
    }
    total = group_sum(crew, total);
    for (uint32_t i = THREAD; i < a.length; i += THREADS) {
        x[i] = i < a.vocab ? exp(x[i] + a.biases[i] - greatest) / total : 0;
    }
}

/* Then to the answer less that, once it is added to what was expected. A thread for each token. */
KERNEL(surprise, LW_GPU_THREADS)
{
    BEGIN(lw_surprise_arguments);
    uint32_t token = GROUP * THREADS + THREAD;
    for (uint32_t row = 0; token < a.vocab && row < a.rows; row++) {
        GLOBAL float *x = a.logits + row * a.length + token;
        a.expected[token] += *x;
        *x = (float)((uint32_t)a.answers[row] == token) - *x;
    }
}
