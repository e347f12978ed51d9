/* Changes that keep a piece's syntax, which a change of bytes seldom does. The donor is a piece of a seed.
 * Each returns whether it could make a change. */
#ifndef LW_TESTS_MUTATE_H
#define LW_TESTS_MUTATE_H

#include "fuzz.h"

/* Replaces a few words or signs with some of the donor's. */
bool fuzz_mutate_words(test_bytes *piece, lw_string donor, uint64_t *random);

/* Removes a value, or puts in one that is odd or the donor's. */
bool fuzz_mutate_json(test_bytes *piece, lw_string donor, uint64_t *random);

#endif
