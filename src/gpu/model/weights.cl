/* Reading the panels of kernels/matrix.h. Four rows' words are 16 neighbouring bytes, so a thread takes a
 * quad of rows, and eight threads read 128 bytes together. kernels/matrix.c says what the bits mean. */

/* 32 columns of four rows: w[r][i] = scales[i / 16][r] * (byte i % 4 of words[i / 4].at[r]) - minimums[i /
 * 16][r]. */
typedef struct weight_group {
    four_words words[8];
    float scales[2][4];
    float minimums[2][4];
} weight_group;

#define EACH_BYTE(x) ((x)*0x01010101U)

FUNCTION bool is_quantised(uint32_t type)
{
    return type >= LW_Q8_0;
}

FUNCTION bool has_two_scales(uint32_t type)
{
    return type == LW_Q2_K || type == LW_Q3_K || type == LW_Q6_K || type == LW_WIDE_IQ;
}

/* For a whole group. Q2_K has one for each half. */
FUNCTION bool has_one_minimum(uint32_t type)
{
    return type >= LW_Q4_0 && type <= LW_Q5_K;
}

FUNCTION four_floats widen_4(two_words f16s, bool is_bf16)
{
    four_floats out;
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        uint32_t bits = f16s.at[r / 2] >> (r % 2 * 16);
        out.at[r] = is_bf16 ? float_of_bf16(bits) : float_of_f16(bits);
    }
    return out;
}

/* A quad's part of a block. */
typedef struct block {
    const GLOBAL uint8_t *words;
    four_floats f16s[2];
    two_words second; /* the second halves as they are, or else the first */
} block;

FUNCTION block open_block(const GLOBAL uint8_t *panel, uint32_t index, uint32_t quad, uint32_t f16s,
                          uint32_t words)
{
    const GLOBAL uint8_t *start = panel + index * (2 * f16s + 4 * words) * LW_PANEL;
    block b;
    b.words = start + f16s * 2 * LW_PANEL + quad * 16;
    two_words first = stream_8(start + quad * 8);
    b.second = f16s > 1 ? stream_8(start + 2 * LW_PANEL + quad * 8) : first;
    b.f16s[0] = widen_4(first, false);
    b.f16s[1] = widen_4(b.second, false);
    return b;
}

FUNCTION four_words word_of(block b, uint32_t index)
{
    return stream_16(b.words + index * 4 * LW_PANEL);
}

FUNCTION weight_group read_q8_0(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    block b = open_block(panel, group, quad, 1, 8);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        w.words[j] = word_of(b, j);
    }
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        w.scales[0][r] = w.scales[1][r] = b.f16s[0].at[r];
        w.minimums[0][r] = w.minimums[1][r] = 0;
    }
    return w;
}

/* Q4_0, Q4_1, Q5_0 and Q5_1. */
FUNCTION weight_group read_small(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad, bool five,
                                 bool has_minimum)
{
    block b = open_block(panel, group, quad, 1 + has_minimum, 4 + five);
    four_words fifths = {{0, 0, 0, 0}};
    if (five) {
        fifths = word_of(b, 0);
    }
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 4; j++)
    {
        four_words nibbles = word_of(b, five + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[j].at[r] = (nibbles.at[r] & EACH_BYTE(15)) | (fifths.at[r] << (4 - j) & EACH_BYTE(16));
            w.words[j + 4].at[r] = (nibbles.at[r] >> 4 & EACH_BYTE(15)) | (fifths.at[r] >> j & EACH_BYTE(16));
        }
    }
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        w.scales[0][r] = w.scales[1][r] = b.f16s[0].at[r];
        w.minimums[0][r] = w.minimums[1][r] =
            has_minimum ? -b.f16s[1].at[r] : (five ? 16 : 8) * b.f16s[0].at[r];
    }
    return w;
}

FUNCTION weight_group read_q4_q5_k(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad, bool five)
{
    uint32_t g = group % 8;
    block b = open_block(panel, group / 8, quad, 2, five ? 43 : 35);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        four_words nibbles = word_of(b, (five ? 11 : 3) + g / 2 * 8 + j);
        four_words fifths = {{0, 0, 0, 0}};
        if (five) {
            fifths = word_of(b, 3 + j);
        }
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[j].at[r] =
                (nibbles.at[r] >> (g % 2 * 4) & EACH_BYTE(15)) | (fifths.at[r] >> g & EACH_BYTE(1)) << 4;
        }
    }
    four_words scales = word_of(b, 0);
    four_words minimums = word_of(b, 1);
    four_words lows = word_of(b, 2);
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        uint32_t scale = scales.at[r] >> (g % 4 * 8);
        uint32_t minimum = minimums.at[r] >> (g % 4 * 8);
        uint32_t low = lows.at[r] >> (g % 4 * 8);
        scale = g < 4 ? scale & 63 : (low & 15) | (scale >> 2 & 48);
        minimum = g < 4 ? minimum & 63 : (low >> 4 & 15) | (minimum >> 2 & 48);
        w.scales[0][r] = w.scales[1][r] = b.f16s[0].at[r] * float_of_byte(scale, 0);
        w.minimums[0][r] = w.minimums[1][r] = b.f16s[1].at[r] * float_of_byte(minimum, 0);
    }
    return w;
}

/* The six bits go to the top of their byte, where taking 32 off is a flip of the first. */
FUNCTION weight_group read_q6_k(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    uint32_t g = group % 8;
    block b = open_block(panel, group / 8, quad, 1, 52);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        four_words low = word_of(b, g / 4 * 16 + g % 2 * 8 + j);
        four_words high = word_of(b, 32 + g / 4 * 8 + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            uint32_t top = high.at[r] << (6 - g % 4 * 2) & EACH_BYTE(0xC0);
            w.words[j].at[r] =
                ((low.at[r] >> (g % 4 / 2 * 4) << 2 & EACH_BYTE(0x3C)) | top) ^ EACH_BYTE(0x80);
        }
    }
    four_words scales = word_of(b, 48 + g / 2);
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        w.scales[0][r] = b.f16s[0].at[r] / 4 * float_of_byte(scales.at[r] >> (g % 2 * 16), 0);
        w.scales[1][r] = b.f16s[0].at[r] / 4 * float_of_byte(scales.at[r] >> (g % 2 * 16), 1);
        w.minimums[0][r] = w.minimums[1][r] = 0;
    }
    return w;
}

FUNCTION weight_group read_q2_k(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    uint32_t g = group % 8;
    block b = open_block(panel, group / 8, quad, 2, 20);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        four_words pairs = word_of(b, 4 + g / 4 * 8 + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[j].at[r] = pairs.at[r] >> (g % 4 * 2) & EACH_BYTE(3);
        }
    }
    four_words scales = word_of(b, g / 2);
    UNROLL for (uint32_t i = 0; i < 8; i++)
    {
        uint32_t packed = scales.at[i % 4] >> (g % 2 * 16 + i / 4 * 8);
        w.scales[i / 4][i % 4] = b.f16s[0].at[i % 4] * float_of_byte(packed & 15, 0);
        w.minimums[i / 4][i % 4] = b.f16s[1].at[i % 4] * float_of_byte(packed >> 4 & 15, 0);
    }
    return w;
}

/* Its three bits go to the top of their byte, as Q6_K's six do. */
FUNCTION weight_group read_q3_k(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    uint32_t g = group % 8;
    block b = open_block(panel, group / 8, quad, 1, 27);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        four_words thirds = word_of(b, j);
        four_words pairs = word_of(b, 8 + g / 4 * 8 + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[j].at[r] = (pairs.at[r] >> (g % 4 * 2) & EACH_BYTE(3)) << 5 |
                               (~thirds.at[r] << (7 - g) & EACH_BYTE(0x80));
        }
    }
    four_words lows = word_of(b, 24 + g % 4 / 2);
    four_words highs = word_of(b, 26);
    UNROLL for (uint32_t i = 0; i < 8; i++)
    {
        uint32_t byte = g % 2 * 16 + i / 4 * 8;
        uint32_t low = (g < 4 ? lows.at[i % 4] : lows.at[i % 4] >> 4) >> byte & 15;
        uint32_t scale = low | (highs.at[i % 4] >> (byte + g / 2 * 2) & 3) << 4;
        w.scales[i / 4][i % 4] = b.f16s[0].at[i % 4] / 32 * float_of_byte(scale - 32, 0);
        w.minimums[i / 4][i % 4] = 0;
    }
    return w;
}

#define FOUR_LEVELS(a, b, c, d) ((a)&255) | ((b)&255) << 8 | ((c)&255) << 16 | (uint32_t)((d)&255) << 24
#define LEVEL_WORDS(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)                                          \
    {                                                                                                        \
        {                                                                                                    \
            FOUR_LEVELS(a, b, c, d), FOUR_LEVELS(e, f, g, h), FOUR_LEVELS(i, j, k, l),                       \
                FOUR_LEVELS(m, n, o, p)                                                                      \
        }                                                                                                    \
    }

FUNCTION four_words levels_of(uint32_t set)
{
    const four_words sets[LW_LEVEL_SETS] = {LW_EACH_LEVEL_SET(LEVEL_WORDS)};
    return set == 0 ? sets[0] : set == 1 ? sets[1] : set == 2 ? sets[2] : sets[3];
}

/* The level that the low nibble of each byte stands for. */
FUNCTION uint32_t look_up(four_words levels, uint32_t nibbles)
{
    uint32_t low = pick_bytes(levels.at[0], levels.at[1], nibbles & EACH_BYTE(7));
    uint32_t high = pick_bytes(levels.at[2], levels.at[3], nibbles & EACH_BYTE(7));
    uint32_t is_high = (nibbles >> 3 & EACH_BYTE(1)) * 255;
    return (low & ~is_high) | (high & is_high);
}

/* A row's half that is not a scale, in the low 16 bits. */
FUNCTION uint32_t bits_of_row(block b, uint32_t r)
{
    return b.second.at[r / 2] >> (r % 2 * 16);
}

/* IQ4_NL and IQ4_XS. */
FUNCTION weight_group read_iq4(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad, bool large)
{
    uint32_t g = group % 8;
    block b = large ? open_block(panel, group / 8, quad, 2, 33) : open_block(panel, group, quad, 1, 4);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 4; j++)
    {
        four_words nibbles = word_of(b, (large ? 1 + 4 * g : 0) + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[j].at[r] = look_up(levels_of(LW_LEVELS_IQ4), nibbles.at[r]);
            w.words[j + 4].at[r] = look_up(levels_of(LW_LEVELS_IQ4), nibbles.at[r] >> 4);
        }
    }
    four_words lows = word_of(b, 0);
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        uint32_t scale = (lows.at[r] >> (4 * g) & 15) | (bits_of_row(b, r) >> (2 * g) & 3) << 4;
        w.scales[0][r] = w.scales[1][r] = b.f16s[0].at[r] * (large ? float_of_byte(scale - 32, 0) : 1);
        w.minimums[0][r] = w.minimums[1][r] = 0;
    }
    return w;
}

FUNCTION weight_group read_wide_iq(const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    uint32_t g = group % 8;
    block b = open_block(panel, group / 8, quad, 2, 36);
    four_words levels = levels_of(bits_of_row(b, 0) % LW_LEVEL_SETS);
    weight_group w;
    UNROLL for (uint32_t j = 0; j < 4; j++)
    {
        four_words nibbles = word_of(b, 4 + 4 * g + j);
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            w.words[2 * j].at[r] = look_up(levels, nibbles.at[r]);
            w.words[2 * j + 1].at[r] = look_up(levels, nibbles.at[r] >> 4);
        }
    }
    four_words scales = word_of(b, g / 2);
    UNROLL for (uint32_t i = 0; i < 8; i++)
    {
        uint32_t scale = scales.at[i % 4] >> (g % 2 * 16 + i / 4 * 8) & 255;
        w.scales[i / 4][i % 4] = b.f16s[0].at[i % 4] / 8 * (float)scale;
        w.minimums[i / 4][i % 4] = 0;
    }
    return w;
}

FUNCTION weight_group read_group(uint32_t type, const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad)
{
    switch (type) {
    case LW_Q4_0:
        return read_small(panel, group, quad, false, false);
    case LW_Q4_1:
        return read_small(panel, group, quad, false, true);
    case LW_Q5_0:
        return read_small(panel, group, quad, true, false);
    case LW_Q5_1:
        return read_small(panel, group, quad, true, true);
    case LW_Q4_K:
        return read_q4_q5_k(panel, group, quad, false);
    case LW_Q5_K:
        return read_q4_q5_k(panel, group, quad, true);
    case LW_Q6_K:
        return read_q6_k(panel, group, quad);
    case LW_Q2_K:
        return read_q2_k(panel, group, quad);
    case LW_Q3_K:
        return read_q3_k(panel, group, quad);
    case LW_IQ4_NL:
        return read_iq4(panel, group, quad, false);
    case LW_IQ4_XS:
        return read_iq4(panel, group, quad, true);
    case LW_WIDE_IQ:
        return read_wide_iq(panel, group, quad);
    default:
        return read_q8_0(panel, group, quad);
    }
}

/* Of a matrix of floats, which has no columns of padding. */
FUNCTION four_floats read_column(uint32_t type, const GLOBAL uint8_t *panel, uint32_t column, uint32_t quad)
{
    if (type != LW_F32) {
        return widen_4(stream_8(panel + column * 2 * LW_PANEL + quad * 8), type == LW_BF16);
    }
    four_words words = stream_16(panel + column * 4 * LW_PANEL + quad * 16);
    four_floats out;
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        out.at[r] = float_of_bits(words.at[r]);
    }
    return out;
}

/* A group of any type, as floats; zeros from `columns` on. */
typedef struct float_group {
    four_floats columns[LW_GROUP];
} float_group;

FUNCTION float_group read_floats(uint32_t type, const GLOBAL uint8_t *panel, uint32_t group, uint32_t quad,
                                 uint32_t columns)
{
    const four_floats zeros = {{0, 0, 0, 0}};
    uint32_t count = columns - group * LW_GROUP;
    float_group out;
    if (!is_quantised(type)) {
        UNROLL for (uint32_t i = 0; i < LW_GROUP; i++)
        {
            out.columns[i] = i < count ? read_column(type, panel, group * LW_GROUP + i, quad) : zeros;
        }
        return out;
    }
    weight_group w = read_group(type, panel, group, quad);
    UNROLL for (uint32_t i = 0; i < LW_GROUP * 4; i++)
    {
        uint32_t column = i / 4;
        uint32_t r = i % 4;
        float code = float_of_byte(w.words[column / 4].at[r], column % 4);
        out.columns[column].at[r] =
            column < count ? w.scales[column / 16][r] * code - w.minimums[column / 16][r] : 0;
    }
    return out;
}
