/* Radians as phases, of which 2^64 is a whole turn. Whole numbers keep more bits than the doubles that a
 * device may lack. */

#define TURNS_IN_A_RADIAN 0xA2F9836E4E44152AUL /* times 2^66 */

FUNCTION uint64_t high_product(uint64_t x, uint64_t y)
{
    uint64_t low = 0xFFFFFFFFUL;
    uint64_t first = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32);
    uint64_t second = (x & low) * (y >> 32) + (first & low);
    return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);
}

/* Of digits * 2^exponent radians. */
FUNCTION uint64_t phase_of_radians(uint64_t digits, int32_t exponent)
{
    uint64_t high = high_product(digits, TURNS_IN_A_RADIAN);
    uint64_t low = digits * TURNS_IN_A_RADIAN;
    int32_t shift = 2 - exponent;
    if (shift <= 0) {
        return shift > -64 ? low << -shift : 0;
    }
    if (shift < 64) {
        return high << (64 - shift) | low >> shift;
    }
    return shift < 128 ? high >> (shift - 64) : 0;
}

/* Zeros and subnormals are shifted out, so they need no case of their own. */
FUNCTION uint64_t phase_of_float(float radians)
{
    uint32_t bits = bits_of_float(radians);
    uint64_t phase = phase_of_radians((bits & 0x7FFFFFU) | 0x800000U, (int32_t)(bits >> 23 & 0xFF) - 150);
    return bits >> 31 ? 0 - phase : phase;
}

/* Of its magnitude. */
FUNCTION uint64_t phase_of_double(uint64_t bits)
{
    uint64_t one = (uint64_t)1 << 52;
    return phase_of_radians((bits & (one - 1)) | one, (int32_t)(bits >> 52 & 0x7FF) - 1075);
}
