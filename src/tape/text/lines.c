#include "tape/text/lines.h"

#include <utf8proc.h>

#include "base/ascii.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/text/numerals.h"

enum {
    TAB_INDENT = 4,
    MOST_TITLE_CHARACTERS = 72,
    MOST_LABEL_CHARACTERS = 48,
    MOST_LABEL_WORDS = 3, /* for a title that ends like a sentence */
    MOST_SMALL_WORDS = 7,
    MOST_SPEAKER_BYTES = 24,
    SHAPE_CLASSES = 4
};

enum {
    COMMA,
    SEMICOLON
};

static const char delimiters[LW_DELIMITERS] = {[COMMA] = ',', [SEMICOLON] = ';', '\t', '|'};

static uint8_t count_fields(const lw_line_reader *reader)
{
    size_t most = 0;
    for (size_t i = 0; i < LW_DELIMITERS; i++) {
        bool only_ends_line = reader->delimiters[i] == 1 && reader->line.last == delimiters[i];
        bool is_punctuation = (i == COMMA || i == SEMICOLON) && reader->delimiters[i] <= 4 * reader->pauses;
        most = lw_max(most, only_ends_line || is_punctuation ? 0 : reader->delimiters[i]);
    }
    return most == 0 || lw_is_among(reader->line.first, "{[") ? 0 : (uint8_t)lw_min(most + 1, UINT8_MAX);
}

/* The first few runs of capitals, small letters, digits and signs. */
static uint16_t shape_of(lw_string text)
{
    uint16_t shape = 0;
    int previous = 0;
    for (size_t i = 0, runs = 0; i < text.length && runs < SHAPE_CLASSES; i++) {
        char c = text.text[i];
        int class = lw_is_digit(c) ? '0' : (uint8_t)c;
        class = (c | 0x20) >= 'a' && (c | 0x20) <= 'z' ? 'a' : class;
        class = (uint8_t)c >= 0x80U ? 'a' : class;
        if (class != previous) {
            shape = (uint16_t)(shape * 31 + class);
            runs++;
        }
        previous = class;
    }
    return shape;
}

typedef struct line_survey {
    size_t characters;
    size_t words;
    size_t small_words; /* that start with a small letter */
    size_t numbers;
    bool has_year;
    bool has_small;
    bool starts_small;
    bool ends_sentence;
} line_survey;

static line_survey survey(lw_string text)
{
    static const int32_t stops[] = {'.',    '!',    '?',    ',',    ';',    '"',    '\'',
                                    0x2019, 0x201D, 0xBB,   0x2014, 0x2026, 0x3002, 0x300D,
                                    0xFF01, 0xFF0C, 0xFF1F, 0x061F, 0x0964};
    line_survey all = {0};
    int32_t code = ' ';
    size_t digits = 0;
    for (size_t at = 0; at < text.length; all.characters++) {
        bool after_space = code == ' ';
        utf8proc_ssize_t bytes =
            utf8proc_iterate((const uint8_t *)text.text + at, (utf8proc_ssize_t)(text.length - at), &code);
        bool is_small = bytes > 0 && utf8proc_category(code) == UTF8PROC_CATEGORY_LL;
        all.words += after_space && code != ' ';
        all.small_words += after_space && is_small;
        all.has_small |= is_small;
        all.starts_small |= at == 0 && is_small;
        digits = lw_is_digit(text.text[at]) ? digits + 1 : 0;
        all.numbers += digits == 1;
        at += bytes > 0 ? (size_t)bytes : 1;
        all.has_year |= digits == 4 && lw_is_among(text.text[at - 4], "12") &&
                        (at == text.length || !lw_is_digit(text.text[at]));
    }
    for (size_t i = 0; i < LW_COUNT(stops); i++) {
        all.ends_sentence |= code == stops[i];
    }
    return all;
}

static uint8_t markdown_level(lw_string text)
{
    uint8_t level = 0;
    while (level < text.length && text.text[level] == '#') {
        level++;
    }
    return level + 1U < text.length && text.text[level] == ' ' && level <= 6 ? level : 0;
}

/* "2. Methods", "Second Chapter" or "Chapter II". Returns whether there is a label. */
static bool name_section(lw_line *line, lw_stemmer *stemmer, lw_string text, const line_survey *all)
{
    lw_numeral number;
    if (lw_numerals_find(&number, 1, 2, stemmer, text) == 0) {
        return false;
    }
    if (number.index == 1) {
        line->sections[0] = lw_section_term(number.before, &number);
        line->sections[1] = number.parts > 1 ? lw_section_term(0, &number) : 0;
        line->series = number.before + (uint32_t)number.parts;
        return number.has_digits || !all->has_small || all->small_words == 0;
    }
    bool is_sure =
        !all->has_year && (number.has_digits || all->words == 1 || memchr(text.text, '.', text.length));
    line->sections[0] = is_sure ? lw_section_term(0, &number) : 0;
    line->sections[1] = number.after ? lw_section_term(number.after, &number) : 0;
    line->series = is_sure ? (uint32_t)number.parts : 0;
    return false;
}

static lw_title judge_title(lw_line *line, lw_stemmer *stemmer, lw_string text)
{
    line->level = line->indent == 0 ? markdown_level(text) : 0;
    size_t skipped = line->level ? line->level + 1U : 0;
    text = (lw_string){text.text + skipped, text.length - skipped};
    line_survey all = survey(text);
    if (line->level) {
        /* One sign also starts a comment. */
        bool is_comment = line->level == 1 && (!line->follows_gap || line->last == '.');
        name_section(line, stemmer, text, &all);
        return is_comment ? LW_TITLE_NONE : LW_TITLE_MARKDOWN;
    }
    if (all.characters > MOST_TITLE_CHARACTERS || all.starts_small ||
        lw_is_among(line->first, "\"'{}/<>|@#")) {
        return LW_TITLE_NONE;
    }
    bool may_be_title = line->last == '.' && (all.small_words == 0 || all.words <= MOST_LABEL_WORDS);
    if (all.ends_sentence && !may_be_title) {
        return LW_TITLE_NONE;
    }
    bool is_short = all.characters <= MOST_LABEL_CHARACTERS;
    bool is_framed =
        (line->first == '[' && line->last == ']' && !memchr(text.text, ']', text.length - 1)) ||
        (lw_is_among(line->first, "=-*") && line->first == line->last && text.text[1] == line->first);
    bool is_date = all.has_year && all.numbers >= 2 && all.small_words <= 3 && !all.ends_sentence;
    bool is_numbered = false;
    if (line->follows_gap || is_short) {
        is_numbered = name_section(line, stemmer, text, &all) && all.small_words <= 3;
    }
    if (all.ends_sentence && all.has_small && !line->series) {
        return LW_TITLE_NONE;
    }
    if (is_framed || (is_short && (is_date || is_numbered))) {
        return LW_TITLE_LABELED;
    }
    bool leads_on = lw_is_among(line->last, ":-") || all.small_words > MOST_SMALL_WORDS;
    return line->follows_gap && !leads_on && !lw_is_among(line->first, "-*+(") ? LW_TITLE_BARE
                                                                               : LW_TITLE_NONE;
}

static void judge(lw_line_reader *reader, lw_stemmer *stemmer)
{
    lw_line *line = &reader->line;
    lw_string text = {reader->text, lw_min(line->bytes, LW_TITLE_BYTES)};
    line->follows_wall = reader->after_wall;
    line->follows_gap = !reader->after_text;
    line->is_labeled = memchr(text.text, ':', lw_min(text.length, MOST_SPEAKER_BYTES)) != NULL;
    line->shape = shape_of(text);
    line->fields = count_fields(reader);
    line->starts_table = line->fields > 0 && !reader->after_row && !lw_is_digit(line->first) &&
                         !(line->has_digit && (line->fields == 2 || reader->unsure > 0));
    bool starts_small = line->first >= 'a' && line->first <= 'z';
    line->is_code = lw_is_among(line->last, "{}") || (line->last == ':' && starts_small) ||
                    (line->has_bracket && starts_small && lw_is_among(line->last, "();"));
    line->is_rule = text.length >= 3 && lw_is_among(line->first, "=-~*^");
    for (size_t i = 1; i < text.length && line->is_rule; i++) {
        line->is_rule = text.text[i] == line->first || text.text[i] == ' ';
    }
    if (line->bytes <= LW_TITLE_BYTES && text.length > 0 && !line->is_code && !line->is_rule &&
        line->fields < 3) {
        line->title = (uint8_t)judge_title(line, stemmer, text);
    }
}

void lw_lines_finish(lw_line_reader *reader, lw_stemmer *stemmer, size_t end, lw_line_fn on_line, void *user)
{
    bool has_text = reader->length > 0;
    if (has_text) {
        reader->line.end = (uint16_t)end;
        judge(reader, stemmer);
        on_line(user, &reader->line);
    }
    *reader = (lw_line_reader){.after_wall = reader->after_wall && !has_text,
                               .after_text = has_text,
                               .after_row = reader->line.fields > 0,
                               .unsure = reader->unsure - (reader->unsure > 0)};
}

static void take_signs(lw_line_reader *reader, char c)
{
    if (c == ' ') {
        reader->pauses += (reader->previous == ',' || reader->previous == ';') && !reader->in_quotes;
    } else if (c < 'A' || c == '|') {
        for (size_t i = 0; i < LW_DELIMITERS && !reader->in_quotes; i++) {
            reader->delimiters[i] += c == delimiters[i];
        }
        reader->in_quotes ^= c == '"';
        reader->line.has_bracket |= c == '(';
        reader->line.has_digit |= lw_is_digit(c);
    }
}

static void take_byte(lw_line_reader *reader, char c, size_t frame)
{
    lw_line *line = &reader->line;
    bool is_space = c == ' ' || c == '\t' || c == '\r';
    if (reader->length == 0) {
        if (is_space) {
            line->indent = (uint8_t)lw_min(line->indent + (c == '\t' ? TAB_INDENT : 1U), UINT8_MAX);
            return;
        }
        line->start = (uint16_t)frame;
        line->first = c;
    }
    if (reader->length < LW_TITLE_BYTES) {
        reader->text[reader->length] = c;
    }
    reader->length++;
    if (!is_space) {
        line->bytes = (uint16_t)lw_min(reader->length, UINT16_MAX);
        line->last = c;
    }
    take_signs(reader, c);
    reader->previous = c;
}

/* Letters, perhaps after a space: most tokens are, and few need a closer look. */
static bool is_plain_word(lw_string text)
{
    bool is_plain = text.length > 1;
    for (size_t i = is_plain && text.text[0] == ' '; i < text.length; i++) {
        is_plain &= (uint8_t)text.text[i] >= 'A' && text.text[i] != '|';
    }
    return is_plain;
}

void lw_lines_read(lw_line_reader *reader, lw_stemmer *stemmer, const lw_vocabulary *vocabulary,
                   const lw_tape_frame *frames, size_t first, size_t count, lw_line_fn on_line, void *user)
{
    for (size_t i = 0; i < count; i++) {
        lw_string text = lw_tape_frame_text(vocabulary, frames[i]);
        if (text.length == 0 || frames[i] & LW_FRAME_MARKED) {
            lw_lines_finish(reader, stemmer, first + i, on_line, user);
            *reader = (lw_line_reader){.after_wall = true};
        } else if (first + i == 0) {
            reader->unsure = 2;
        }
        if (reader->length >= LW_TITLE_BYTES && is_plain_word(text)) {
            reader->length += text.length;
            reader->line.bytes = (uint16_t)lw_min(reader->length, UINT16_MAX);
            take_signs(reader, text.text[0]);
            reader->previous = reader->line.last = text.text[text.length - 1];
            continue;
        }
        for (const char *c = text.text; c < text.text + text.length; c++) {
            if (*c == '\n') {
                lw_lines_finish(reader, stemmer, first + i + 1, on_line, user);
            } else {
                take_byte(reader, *c, first + i);
            }
        }
    }
}
