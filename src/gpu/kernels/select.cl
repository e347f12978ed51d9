/* Picking the least of many distinct ranks, four bits at a time. */

enum {
    DIGITS = 16
};

/* A bound that exactly the `wanted` least of the ranks are at most; from 1 to `count` are wanted. The whole
 * group calls this. `tallies` has room for DIGITS. */
FUNCTION uint64_t bound_of_least(const GLOBAL uint64_t *ranks, uint32_t count, uint32_t wanted,
                                 LOCAL uint32_t *tallies)
{
    uint64_t prefix = 0;
    uint32_t shift = 64;
    uint32_t tied = 0; /* the ranks that begin with the prefix */
    do {
        shift -= 4;
        SYNC();
        if (THREAD < DIGITS) {
            tallies[THREAD] = 0;
        }
        SYNC();
        for (uint32_t i = THREAD; i < count; i += THREADS) {
            uint64_t start = ranks[i] >> shift;
            if (start / DIGITS == prefix) {
                count_up(&tallies[start % DIGITS]);
            }
        }
        SYNC();
        uint32_t digit = 0;
        for (; digit + 1 < DIGITS && tallies[digit] < wanted; digit++) {
            wanted -= tallies[digit];
        }
        tied = tallies[digit];
        prefix = prefix * DIGITS + digit;
    } while (tied > wanted && shift > 0);
    return ((prefix + 1) << shift) - 1;
}
