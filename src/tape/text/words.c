#include "tape/text/words.h"

#include <utf8proc.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/text/characters.h"

enum {
    MOST_FOLDED = 18, /* what one character can decompose into */
    MOST_BYTES = LW_MAX_WORD_BYTES - MOST_FOLDED * LW_UTF8_MAX_BYTES, /* a longer word is taken as several */
    MOST_INDENT = 16,                                                 /* before the rest of a broken word */
    GROUP = 3,                                                        /* digits */
    SOFT_HYPHEN = 0xAD,
    SHORT_I = 0x0439 /* a Cyrillic letter that endings depend on, though it decomposes */
};

typedef enum kind {
    BREAK,
    JOINER, /* the underscore */
    LOWER,  /* or without case */
    UPPER,
    DIGIT,
    ACCENT,
    SYLLABLE, /* of a script in which spaces do not show the words */
    IDEOGRAPH /* the same, but it means something alone */
} kind;

typedef struct word_lexer {
    lw_characters text;
    lw_stemmer *stemmer;
    lw_word_fn on_word;
    void *user;
    uint32_t place;

    char bytes[LW_MAX_WORD_BYTES]; /* the word so far, folded */
    size_t count;
    size_t part; /* where its last part starts */
    size_t parts;
    size_t last_start; /* of its last character */
    uint32_t last_frame;
    kind last;
    bool has_capital;
    bool has_letter;
    int32_t separator; /* of its groups of digits */
    int32_t previous;  /* character */
} word_lexer;

static const struct {
    int32_t first;
    int32_t last;
    kind kind;
} unspaced[] = {
    {0x0E00, 0x109F, SYLLABLE},   /* Thai, Lao, Tibetan, Myanmar */
    {0x1780, 0x17FF, SYLLABLE},   /* Khmer */
    {0x3005, 0x30FF, SYLLABLE},   /* kana */
    {0x3400, 0x9FFF, IDEOGRAPH},  /* Han */
    {0xAC00, 0xD7AF, IDEOGRAPH},  /* Hangul, whose words carry their particles */
    {0xF900, 0xFAFF, IDEOGRAPH},  /* Han */
    {0xFF66, 0xFF9F, SYLLABLE},   /* half-width kana */
    {0x20000, 0x3FFFF, IDEOGRAPH} /* Han */
};

/* Also the vowel signs of Hebrew and Arabic, which most texts leave out, and what only shapes a word. */
static bool is_accent(int32_t code)
{
    return (code >= 0x0300 && code <= 0x036F) || (code >= 0x05B0 && code <= 0x05BD) ||
           (code >= 0x064B && code <= 0x065F) || code == 0x0640 || code == 0x0670 || code == SOFT_HYPHEN;
}

static kind kind_of_ascii(int32_t code)
{
    if (code >= 'a' && code <= 'z') {
        return LOWER;
    }
    if (code >= 'A' && code <= 'Z') {
        return UPPER;
    }
    if (code >= '0' && code <= '9') {
        return DIGIT;
    }
    return code == '_' ? JOINER : BREAK;
}

static kind kind_of(int32_t code)
{
    if (code < 0x80) {
        return kind_of_ascii(code);
    }
    if (is_accent(code)) {
        return ACCENT;
    }
    utf8proc_category_t category = utf8proc_category(code);
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) {
        return BREAK;
    }
    for (size_t i = 0; i < LW_COUNT(unspaced); i++) {
        if (code >= unspaced[i].first && code <= unspaced[i].last) {
            return unspaced[i].kind;
        }
    }
    if (category >= UTF8PROC_CATEGORY_ND) {
        return DIGIT;
    }
    return category == UTF8PROC_CATEGORY_LU ? UPPER : LOWER;
}

static void emit(word_lexer *lex, lw_word_kind made, const char *bytes, size_t count)
{
    lw_word word = {.spelling = {bytes, count},
                    .kind = made,
                    .has_capital = lex->has_capital,
                    .place = lex->place,
                    .frame = lex->last_frame};
    word.stem = lw_stemmer_stem(lex->stemmer, word.spelling);
    lex->on_word(lex->user, &word);
}

static void end_part(word_lexer *lex, size_t end)
{
    if (end > lex->part) {
        lex->place++;
        emit(lex, LW_WORD_PLAIN, lex->bytes + lex->part, end - lex->part);
        lex->part = end;
        lex->parts++;
    }
}

static void end_word(word_lexer *lex)
{
    end_part(lex, lex->count);
    if (lex->parts > 1) {
        emit(lex, LW_WORD_COMPOUND, lex->bytes, lex->count);
    }
    lex->count = lex->part = lex->parts = 0;
    lex->has_capital = lex->has_letter = false;
    lex->separator = 0;
    lex->last = BREAK;
}

/* Every script's digits come in runs from 0 to 9. */
static int32_t ascii_digit(int32_t code)
{
    int32_t before = 0;
    while (utf8proc_category(code - before - 1) == UTF8PROC_CATEGORY_ND) {
        before++;
    }
    return '0' + before % 10;
}

static void add_folded(word_lexer *lex, int32_t code, kind now)
{
    lex->last_start = lex->count;
    if (code < 0x80) {
        lex->bytes[lex->count++] = (char)(now == UPPER ? code - 'A' + 'a' : code);
        return;
    }
    int32_t folded[MOST_FOLDED] = {SHORT_I};
    utf8proc_ssize_t count = 1;
    if (now == DIGIT && utf8proc_category(code) == UTF8PROC_CATEGORY_ND) {
        folded[0] = ascii_digit(code);
    } else if (utf8proc_tolower(code) != SHORT_I) {
        utf8proc_option_t options = UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT;
        count = utf8proc_decompose_char(code, folded, MOST_FOLDED, options, &(int){0});
    }
    for (utf8proc_ssize_t i = 0; i < count && i < MOST_FOLDED; i++) {
        if (!is_accent(folded[i])) {
            lex->count += lw_utf8_put(lex->bytes + lex->count, (uint32_t)folded[i]);
        }
    }
}

static void take_letter(word_lexer *lex, int32_t code, kind now)
{
    if (lex->count >= MOST_BYTES || (lex->separator && now != DIGIT)) {
        end_word(lex);
    }
    if (now != lex->last) {
        /* A capital starts a part, and so does the last of several: HTTP|Server. */
        bool after_capital = lex->last == UPPER && now == LOWER;
        if (!after_capital) {
            end_part(lex, lex->count);
        } else if (lex->last_start > lex->part + 1) {
            end_part(lex, lex->last_start);
        }
        lex->has_capital |= now == UPPER;
        lex->has_letter |= now != DIGIT;
    }
    add_folded(lex, code, now);
    /* \name may be a line break and "ame". */
    bool may_be_escape = lex->previous == '\\' && (code == 'n' || code == 't' || code == 'r');
    lex->last = may_be_escape ? JOINER : now;
    lex->last_frame = (uint32_t)lex->text.next - 1;
}

static void take_syllable(word_lexer *lex, int32_t code, kind now)
{
    end_word(lex);
    lex->place++;
    lex->last_frame = (uint32_t)lex->text.next - 1;
    char pair[2 * LW_UTF8_MAX_BYTES];
    size_t first = kind_of(lex->previous) >= SYLLABLE ? lw_utf8_put(pair, (uint32_t)lex->previous) : 0;
    size_t second = lw_utf8_put(pair + first, (uint32_t)code);
    if (now == IDEOGRAPH) {
        emit(lex, LW_WORD_IDEOGRAPH, pair + first, second);
    }
    if (first > 0) {
        emit(lex, LW_WORD_PAIR, pair, first + second);
    }
}

/* Whether a word goes on after a hyphen, be it on the next line. If so, this moves to where it does. */
static bool crosses_hyphen(word_lexer *lex)
{
    lw_characters resumed = lex->text;
    lw_characters ahead = resumed;
    int32_t code = lw_characters_next(&ahead);
    if (code == '\r') {
        code = lw_characters_next(&ahead);
    }
    for (size_t i = 0; i < MOST_INDENT && (i == 0 ? code == '\n' : code == ' ' || code == '\t'); i++) {
        resumed = ahead;
        code = lw_characters_next(&ahead);
    }
    bool goes_on = kind_of(code) == LOWER || kind_of(code) == UPPER;
    lex->text = goes_on ? resumed : lex->text;
    return goes_on;
}

/* Whether a number goes on after this sign, as in 1,284,500 or 12,84,500 or 1 284 500. */
static bool parts_groups(const word_lexer *lex, int32_t sign)
{
    bool is_separator = sign == ',' || sign == '.' || sign == ' ' || sign == '\'' || sign == 0x2019 ||
                        sign == 0xA0 || sign == 0x2009 || sign == 0x202F;
    if (!is_separator || lex->count - lex->part > GROUP || (lex->separator && lex->separator != sign)) {
        return false;
    }
    lw_characters ahead = lex->text;
    size_t digits = 0;
    int32_t code = lw_characters_next(&ahead);
    for (; digits <= GROUP && kind_of(code) == DIGIT; digits++) {
        code = lw_characters_next(&ahead);
    }
    return digits == GROUP || (digits == GROUP - 1 && code == ',' && sign == ',' &&
                               kind_of(lw_characters_next(&ahead)) == DIGIT);
}

static void take_break(word_lexer *lex, int32_t code)
{
    bool is_hyphen = code == '-' || code == 0x2010 || code == 0x2011;
    if (lex->last == DIGIT && !lex->has_letter && parts_groups(lex, code)) {
        lex->separator = code;
        lex->last = JOINER;
    } else if (is_hyphen && (lex->last == LOWER || lex->last == UPPER) && crosses_hyphen(lex)) {
        lex->last = JOINER;
    } else {
        end_word(lex);
    }
}

static void take_all(word_lexer *lex)
{
    for (int32_t code = 0; (code = lw_characters_next(&lex->text)) != LW_NO_CHARACTER; lex->previous = code) {
        kind now = kind_of(code);
        switch (now) {
        case BREAK:
            take_break(lex, code);
            break;
        case JOINER:
            lex->last = JOINER;
            break;
        case ACCENT:
            if (code == SOFT_HYPHEN) {
                crosses_hyphen(lex);
            }
            break;
        case SYLLABLE:
        case IDEOGRAPH:
            take_syllable(lex, code, now);
            break;
        default:
            take_letter(lex, code, now);
        }
    }
    end_word(lex);
}

void lw_words_of_text(lw_stemmer *stemmer, lw_string text, lw_word_fn on_word, void *user)
{
    take_all(&(word_lexer){.text = {.rest = text}, .stemmer = stemmer, .on_word = on_word, .user = user});
}

void lw_words_of_frames(lw_stemmer *stemmer, const lw_vocabulary *vocabulary, const lw_tape_frame *frames,
                        size_t count, lw_word_fn on_word, void *user)
{
    lw_characters text = {.vocabulary = vocabulary, .frames = frames, .count = count};
    take_all(&(word_lexer){.text = text, .stemmer = stemmer, .on_word = on_word, .user = user});
}
