#include "grammar/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ONE ((lw_decimal)1000000000000000000)
#define GREATEST (INT64_MAX * ONE)

enum {
    PLACES = 18,
    WHOLE_DIGITS = 19,
    EXPONENT_DIGITS = 2
};

enum {
    WHOLE,
    FRACTION,
    EXPONENT,
    SIGNED_EXPONENT
};

lw_numbers lw_all_numbers(bool is_whole)
{
    return (lw_numbers){-GREATEST, GREATEST, is_whole ? ONE : 1, is_whole, is_whole};
}

/* Of the shortest numeral that reads as the double, which is what its author wrote. It is cut toward zero,
 * and held just beyond GREATEST. */
static lw_decimal from_double(bool *is_cut, double value)
{
    *is_cut = false;
    if (fabs(value) >= 0x1p63) {
        return value > 0 ? GREATEST + ONE : -GREATEST - ONE;
    }
    char text[32];
    int places = 0;
    do {
        (void)snprintf(text, sizeof text, "%.*e", places++, fabs(value));
    } while (strtod(text, NULL) != fabs(value));
    lw_decimal size = 0;
    const char *at = text;
    for (; *at != 'e'; at++) {
        size = *at >= '0' && *at <= '9' ? 10 * size + (*at - '0') : size;
    }
    long shift = strtol(at + 1, NULL, 10) - (places - 1) + PLACES;
    for (; shift > 0; shift--) {
        size *= 10;
    }
    for (; shift < 0; shift++) {
        *is_cut = *is_cut || size % 10 != 0;
        size /= 10;
    }
    return value < 0 ? -size : size;
}

/* A reader rounds a numeral to a double, so an exclusive bound moves to the next of those. */
void lw_numbers_limit(lw_numbers *numbers, const json_t *bound, bool is_upper, bool is_exclusive)
{
    double value = json_number_value(bound);
    value = is_exclusive ? nextafter(value, is_upper ? -INFINITY : INFINITY) : value;
    bool is_cut = false;
    lw_decimal limit = json_is_integer(bound) && !is_exclusive ? json_integer_value(bound) * ONE
                                                               : from_double(&is_cut, value);
    if (is_upper) {
        limit -= is_cut && value < 0;
        numbers->high = limit < numbers->high ? limit : numbers->high;
    } else {
        limit += is_cut && value > 0;
        numbers->low = limit > numbers->low ? limit : numbers->low;
    }
    numbers->is_limited = true;
}

bool lw_numbers_divide(lw_numbers *numbers, const json_t *factor)
{
    bool is_cut = false;
    lw_decimal step = json_is_integer(factor) ? json_integer_value(factor) * ONE
                                              : from_double(&is_cut, json_number_value(factor));
    if (is_cut || step <= 0) {
        return false;
    }
    lw_decimal common = numbers->step;
    for (lw_decimal other = step; other > 0;) {
        lw_decimal rest = common % other;
        common = other;
        other = rest;
    }
    if (step / common > GREATEST / numbers->step) {
        return false;
    }
    numbers->step *= step / common;
    numbers->is_limited = true;
    return true;
}

static bool meets(const lw_numbers *numbers, lw_decimal low, lw_decimal high)
{
    low = low > numbers->low ? low : numbers->low;
    high = high < numbers->high ? high : numbers->high;
    lw_decimal rest = high % numbers->step;
    return high - rest - (rest < 0 ? numbers->step : 0) >= low;
}

bool lw_numbers_exist(const lw_numbers *numbers)
{
    return meets(numbers, numbers->low, numbers->high);
}

static bool add_digit(lw_json_numeral *n, int digit)
{
    n->digits++;
    if (n->part == WHOLE) {
        bool fits = n->digits <= WHOLE_DIGITS && (n->digits == 1 || n->size > 0);
        n->size = fits ? 10 * n->size + digit * ONE : n->size;
        return fits;
    }
    if (n->part == FRACTION) {
        n->unit /= 10;
        n->size += digit * n->unit;
    }
    return n->digits <= (n->part == FRACTION ? PLACES : EXPONENT_DIGITS);
}

bool lw_numeral_add(lw_json_numeral *numeral, char character)
{
    lw_json_numeral *n = numeral;
    if (character >= '0' && character <= '9') {
        return add_digit(n, character - '0');
    }
    if (n->digits == 0 && n->part == WHOLE) {
        bool is_sign = character == '-' && !n->is_negative;
        n->is_negative = true;
        return is_sign;
    }
    bool fits = false;
    if (character == '.') {
        fits = n->part == WHOLE;
        *n = (lw_json_numeral){n->size, ONE, FRACTION, 0, n->is_negative};
    } else if (character == 'e' || character == 'E') {
        fits = n->digits > 0 && n->part <= FRACTION;
        *n = (lw_json_numeral){n->size, 0, EXPONENT, 0, n->is_negative};
    } else if (character == '-' || character == '+') {
        fits = n->digits == 0 && n->part == EXPONENT;
        n->part = SIGNED_EXPONENT;
    }
    return fits;
}

/* Whether any of the numbers has the numeral's sign, and a size from `size` to below `size + width`. */
static bool meets_sizes(const lw_json_numeral *numeral, const lw_numbers *numbers, lw_decimal size,
                        lw_decimal width)
{
    return numeral->is_negative ? meets(numbers, -(size + width - 1), -size)
                                : meets(numbers, size, size + width - 1);
}

bool lw_numeral_may_reach(const lw_json_numeral *numeral, const lw_numbers *numbers)
{
    if (numeral->part >= EXPONENT) {
        return !numbers->is_limited;
    }
    if (numeral->part == FRACTION) {
        return !numbers->is_whole && meets_sizes(numeral, numbers, numeral->size, numeral->unit);
    }
    if (numeral->digits == 0) {
        return meets_sizes(numeral, numbers, 1, GREATEST);
    }
    for (lw_decimal size = numeral->size, width = ONE; size <= GREATEST; size *= 10, width *= 10) {
        if (meets_sizes(numeral, numbers, size, width)) {
            return true;
        }
        if (size == 0) {
            break;
        }
    }
    return false;
}

bool lw_numeral_is_among(const lw_json_numeral *numeral, const lw_numbers *numbers)
{
    return numeral->digits > 0 &&
           (numeral->part >= EXPONENT || meets_sizes(numeral, numbers, numeral->size, 1));
}
