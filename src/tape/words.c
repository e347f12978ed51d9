#include "tape/words.h"

#include <utf8proc.h>

#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MOST_CODES = 96, /* a longer word is taken as several */
    MOST_FOLDED = 18 /* what one character can decompose into */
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
    lw_word_fn on_word;
    void *user;
    uint32_t frame;
    uint32_t place;
    char held[LW_UTF8_MAX_BYTES]; /* of an unfinished character */
    size_t held_count;

    int32_t codes[MOST_CODES + MOST_FOLDED]; /* the word so far, folded */
    size_t count;
    size_t part; /* where its last part starts */
    size_t parts;
    uint32_t last_frame;
    kind last;
    int32_t syllable; /* the character before, if it can start a pair */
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

static bool is_accent(int32_t code)
{
    return code >= 0x0300 && code <= 0x036F;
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
    if (is_accent(code) || code == 0xAD) { /* the soft hyphen */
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

static bool ends_with(const int32_t *codes, size_t count, const char *ending, size_t least_stem)
{
    size_t length = strlen(ending);
    if (count < length + least_stem) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        if (codes[count - length + i] != ending[i]) {
            return false;
        }
    }
    return true;
}

/* The length without an English inflection, so that "code", "codes" and "coded" meet, as do "city" and
 * "cities". In other languages this joins a few words that differ, which costs little. */
static size_t stem(const int32_t *codes, size_t count)
{
    if (ends_with(codes, count, "s", 3) && codes[count - 2] != 's') {
        count--;
    }
    if (ends_with(codes, count, "ing", 3)) {
        count -= 3;
    } else if (ends_with(codes, count, "ed", 3)) {
        count -= 2;
    } else if (ends_with(codes, count, "e", 3)) {
        count--;
    }
    bool doubled =
        count > 3 && codes[count - 1] == codes[count - 2] && kind_of_ascii(codes[count - 1]) == LOWER;
    return count - doubled;
}

static void emit(const word_lexer *lex, const int32_t *codes, size_t count)
{
    uint64_t state = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t code = codes[i] == 'y' && i + 1 == count && i > 1 ? 'i' : codes[i];
        state = ((state << 23 | state >> 41) + (uint32_t)code) * 0x9E3779B97F4A7C15U;
    }
    lex->on_word(lex->user, (lw_word){(uint32_t)lw_random_next(&state), lex->place, lex->last_frame});
}

static void end_part(word_lexer *lex, size_t end)
{
    if (end > lex->part) {
        const int32_t *codes = lex->codes + lex->part;
        lex->place++;
        emit(lex, codes, stem(codes, end - lex->part));
        lex->part = end;
        lex->parts++;
    }
}

static void end_word(word_lexer *lex)
{
    end_part(lex, lex->count);
    if (lex->parts > 1) {
        emit(lex, lex->codes, stem(lex->codes, lex->count));
    }
    lex->count = lex->part = lex->parts = 0;
    lex->last = BREAK;
}

static void add_folded(word_lexer *lex, int32_t code, kind now)
{
    if (code < 0x80) {
        lex->codes[lex->count++] = now == UPPER ? code - 'A' + 'a' : code;
        return;
    }
    int32_t folded[MOST_FOLDED];
    int unused = 0;
    utf8proc_ssize_t count = utf8proc_decompose_char(
        code, folded, MOST_FOLDED, UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, &unused);
    for (utf8proc_ssize_t i = 0; i < count && i < MOST_FOLDED; i++) {
        if (!is_accent(folded[i])) {
            lex->codes[lex->count++] = folded[i];
        }
    }
}

static void take_letter(word_lexer *lex, int32_t code, kind now)
{
    if (lex->count >= MOST_CODES) {
        end_word(lex);
    }
    if (now != lex->last) {
        /* A capital starts a part, and so does the last of several: HTTP|Server. */
        bool after_capital = lex->last == UPPER && now == LOWER;
        if (!after_capital) {
            end_part(lex, lex->count);
        } else if (lex->count > lex->part + 2) {
            end_part(lex, lex->count - 1);
        }
    }
    add_folded(lex, code, now);
    lex->last = now;
    lex->last_frame = lex->frame;
}

static void take_syllable(word_lexer *lex, int32_t code, kind now)
{
    end_word(lex);
    lex->place++;
    lex->last_frame = lex->frame;
    if (now == IDEOGRAPH) {
        emit(lex, &code, 1);
    }
    if (lex->syllable) {
        emit(lex, (int32_t[]){lex->syllable, code}, 2);
    }
}

static void take_character(word_lexer *lex, int32_t code)
{
    kind now = kind_of(code);
    switch (now) {
    case BREAK:
        end_word(lex);
        break;
    case JOINER:
        lex->last = JOINER;
        break;
    case ACCENT:
        break;
    case SYLLABLE:
    case IDEOGRAPH:
        take_syllable(lex, code, now);
        break;
    default:
        take_letter(lex, code, now);
    }
    lex->syllable = now >= SYLLABLE ? code : 0;
}

static void interrupt(word_lexer *lex)
{
    lex->held_count = 0;
    take_character(lex, ' ');
}

static void take_byte(word_lexer *lex, char byte)
{
    if (lex->held_count > 0 && ((uint8_t)byte & 0xC0U) != 0x80U) {
        interrupt(lex);
    }
    if ((uint8_t)byte < 0x80U) {
        take_character(lex, byte);
        return;
    }
    lex->held[lex->held_count++] = byte;
    size_t bytes = 0;
    lw_utf8_verdict verdict = lw_utf8_scan(&bytes, lex->held, lex->held_count);
    if (verdict == LW_UTF8_VALID) {
        int32_t code = 0;
        utf8proc_iterate((const uint8_t *)lex->held, (utf8proc_ssize_t)bytes, &code);
        lex->held_count = 0;
        take_character(lex, code);
    } else if (verdict == LW_UTF8_INVALID) {
        interrupt(lex);
    }
}

static void take_text(word_lexer *lex, lw_string text)
{
    for (size_t i = 0; i < text.length; i++) {
        take_byte(lex, text.text[i]);
    }
}

void lw_words_of_text(const char *text, size_t length, lw_word_fn on_word, void *user)
{
    word_lexer lex = {.on_word = on_word, .user = user};
    take_text(&lex, (lw_string){text, length});
    interrupt(&lex);
}

void lw_words_of_frames(const lw_vocabulary *vocabulary, const lw_tape_frame *frames, size_t count,
                        lw_word_fn on_word, void *user)
{
    word_lexer lex = {.on_word = on_word, .user = user};
    for (; lex.frame < count; lex.frame++) {
        lw_string text = lw_tape_frame_text(vocabulary, frames[lex.frame]);
        if (text.length == 0 || frames[lex.frame] & LW_FRAME_MARKED) {
            interrupt(&lex);
        }
        take_text(&lex, text);
    }
    interrupt(&lex);
}
