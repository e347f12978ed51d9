#include "tape/text/seams.h"

#include "base/numbers.h"

enum {
    TAIL_BYTES = 16
};

/* Each list ends with NULL. */
static const char *const closers[] = {"\"", "'", ")", "]", "*", "_", "”", "’", "»", "」", "』", "）", NULL};
static const char *const wide_stops[] = {"。", "！", "।", "။", "។", NULL};
static const char *const wide_questions[] = {"？", "؟", NULL};
static const char *const wide_commas[] = {"，", "、", "；", "：", NULL};

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool may_be_in_word(char c)
{
    return is_lower(c) || is_upper(c) || (c >= '0' && c <= '9') || c == '_' || (uint8_t)c >= 0x80U;
}

/* Removes one of the endings, if the text has any. */
static bool strip(lw_string *text, const char *const *endings)
{
    for (; *endings && text->length > 0; endings++) {
        size_t length = strlen(*endings);
        if (length <= text->length && memcmp(text->text + text->length - length, *endings, length) == 0) {
            text->length -= length;
            return true;
        }
    }
    return false;
}

static char from_end(lw_string text, size_t back)
{
    return (char)(back < text.length ? text.text[text.length - 1 - back] : '\0');
}

/* Whether a final point follows something like "J", "Dr" or "Mrs". */
static bool is_abbreviation(lw_string text)
{
    size_t back = 1;
    while (back < 3 && is_lower(from_end(text, back)) && !strchr("aeiouy", from_end(text, back))) {
        back++;
    }
    return is_upper(from_end(text, back)) && !may_be_in_word(from_end(text, back + 1));
}

/* What the punctuation at the end of a text makes of the seam after it. */
static lw_seam punctuation(lw_string text, bool spaced)
{
    if (!spaced && (uint8_t)from_end(text, 0) < 0x80U) {
        return LW_SEAM_NONE;
    }
    while (strip(&text, closers)) {
    }
    char last = from_end(text, 0);
    if ((uint8_t)last >= 0x80U) {
        if (strip(&text, wide_questions)) {
            return LW_SEAM_QUESTION;
        }
        if (strip(&text, wide_stops)) {
            return LW_SEAM_SENTENCE;
        }
        return strip(&text, wide_commas) ? LW_SEAM_CLAUSE : LW_SEAM_NONE;
    }
    if (last == '?') {
        return LW_SEAM_QUESTION;
    }
    if (last == '!' || (last == '.' && !is_abbreviation(text))) {
        return LW_SEAM_SENTENCE;
    }
    return last == ',' || last == ';' || last == ':' ? LW_SEAM_CLAUSE : LW_SEAM_NONE;
}

/* The last bytes before frames[at], back to a wall at most. */
static lw_string gather(char room[TAIL_BYTES], const lw_vocabulary *vocabulary, const lw_tape_frame *frames,
                        size_t at)
{
    size_t start = TAIL_BYTES;
    while (at > 0 && start > 0) {
        lw_string text = lw_tape_frame_text(vocabulary, frames[--at]);
        for (size_t i = text.length; i > 0 && start > 0;) {
            room[--start] = text.text[--i];
        }
        if (text.length == 0 || frames[at] & LW_FRAME_MARKED) {
            break;
        }
    }
    return (lw_string){room + start, TAIL_BYTES - start};
}

static lw_seam plain_seam(char before, char after)
{
    if ((may_be_in_word(before) || before == '\\') && may_be_in_word(after)) {
        return LW_SEAM_CHARACTER;
    }
    return is_space(before) || after == ' ' || after == '\t' ? LW_SEAM_WORD : LW_SEAM_SIGN;
}

lw_seam lw_seam_before(const lw_vocabulary *vocabulary, const lw_tape_frame *frames, size_t at)
{
    lw_string next = lw_tape_frame_text(vocabulary, frames[at]);
    lw_string previous = lw_tape_frame_text(vocabulary, frames[at - 1]);
    if (frames[at] & LW_FRAME_MARKED || next.length == 0 || previous.length == 0) {
        return LW_SEAM_WALL;
    }
    char first = next.text[0];
    if (((uint8_t)first & 0xC0U) == 0x80U) {
        return LW_SEAM_NONE;
    }
    lw_seam plain = plain_seam(from_end(previous, 0), first);
    /* A line break stays with the line that it ends. */
    if (first == '\n' || first == '\r' || is_lower(from_end(previous, 0))) {
        return plain;
    }

    char room[TAIL_BYTES];
    lw_string tail = gather(room, vocabulary, frames, at);
    bool spaced = is_space(first);
    size_t breaks = 0;
    for (; is_space(from_end(tail, 0)); tail.length--) {
        spaced = true;
        breaks += from_end(tail, 0) == '\n';
    }
    if (breaks == 1 && from_end(tail, 0) == '-' &&
        (is_lower(from_end(tail, 1)) || (uint8_t)from_end(tail, 1) >= 0x80U)) {
        return LW_SEAM_CHARACTER; /* of a word that is broken over two lines */
    }
    lw_seam seam = punctuation(tail, spaced);
    /* Prose that is wrapped to a width goes on from one line to the next. */
    bool wrapped = breaks == 1 && from_end(previous, 0) == '\n' && is_lower(first) &&
                   (is_lower(from_end(tail, 0)) || from_end(tail, 0) == ',');
    return (lw_seam)lw_max(seam, breaks > 0 && !wrapped ? LW_SEAM_LINE : plain);
}
