/* Sets of numbers, and numerals that arrive a character at a time. The arithmetic is exact, in units of
 * 1e-18. */
#ifndef LW_GRAMMAR_NUMBERS_H
#define LW_GRAMMAR_NUMBERS_H

#include <jansson.h>
#include <longwave/common.h>

__extension__ typedef __int128 lw_decimal;

/* The multiples of `step` from `low` to `high`. */
typedef struct lw_numbers {
    lw_decimal low;
    lw_decimal high;
    lw_decimal step;
    bool is_whole;   /* it is written with no point */
    bool is_limited; /* it is written with no exponent */
} lw_numbers;

/* Those that readers of JSON hold: within 64 bits, unless they have an exponent. */
lw_numbers lw_all_numbers(bool is_whole);

/* Leaves those on one side of a JSON number. */
void lw_numbers_limit(lw_numbers *numbers, const json_t *bound, bool is_upper, bool is_exclusive);

/* Leaves the multiples of one. False if that is not above 0, or is too fine or too large. */
bool lw_numbers_divide(lw_numbers *numbers, const json_t *factor);

bool lw_numbers_exist(const lw_numbers *numbers);

/* Start it zeroed. */
typedef struct lw_json_numeral {
    lw_decimal size;
    lw_decimal unit; /* of the last digit after the point */
    uint8_t part;
    uint8_t digits; /* of that part */
    bool is_negative;
} lw_json_numeral;

/* False if no numeral goes on with this character. */
bool lw_numeral_add(lw_json_numeral *numeral, char character);

/* Whether it can still become one of the numbers, and whether it is one. */
bool lw_numeral_may_reach(const lw_json_numeral *numeral, const lw_numbers *numbers);
bool lw_numeral_is_among(const lw_json_numeral *numeral, const lw_numbers *numbers);

#endif
