#include "chat/whole/walk.h"

#include "base/ascii.h"
#include "base/error.h"
#include "base/numbers.h"
#include "chat/composer.h"
#include "tape/frame.h"
#include "textfile/place.h"
#include "tokenizer/tokenizer.h"

enum {
    MARKUP_TOKENS = 32, /* between two messages, at most */
    LEAST_WRAPPED_BYTES = 50,
    MOST_WRAPPED_BYTES = 160,
    PROSE_BYTES = 200, /* past which prose is cut at the end of a sentence */
    SIGN_SHARE = 32    /* prose has at most one digit or sign in so many bytes */
};

static bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_prose(lw_string text)
{
    size_t signs = 0;
    for (size_t i = 0; i < text.length; i++) {
        signs += lw_is_among(text.text[i], "0123456789=[]{}<>|/\\\t");
    }
    return signs * SIGN_SHARE <= text.length;
}

static bool ends_sentence(const char *text, size_t length)
{
    static const char full_stop[] = "。";
    size_t bytes = sizeof full_stop - 1;
    while (length > 0 && lw_is_among(text[length - 1], " \r\"')")) {
        length--;
    }
    return (length > 0 && lw_is_among(text[length - 1], ".!?")) ||
           (length >= bytes && memcmp(text + length - bytes, full_stop, bytes) == 0);
}

/* Not the dot in a name or a number. */
static bool is_sentence_end(lw_string text, size_t at)
{
    bool is_apart =
        at == text.length || lw_is_among(text.text[at], " \r\n") || (uint8_t)text.text[at - 1] >= 0x80;
    return is_apart && ends_sentence(text.text, at);
}

/* With a bullet, a level such as WARN, or a name and a colon. */
static bool starts_afresh(lw_string line)
{
    const char *space = memchr(line.text, ' ', line.length);
    return line.length < 2 || lw_is_among(line.text[0], "-*#") ||
           (is_capital(line.text[0]) && is_capital(line.text[1])) ||
           (space && space > line.text && space[-1] == ':');
}

/* Whether a line was broken only to fit a page. `rest` follows its line break. */
static bool is_wrapped(lw_string line, lw_string rest, bool has_begun)
{
    const char *end = memchr(rest.text, '\n', rest.length);
    lw_string next = {rest.text, end ? (size_t)(end - rest.text) : rest.length};
    bool is_full = (has_begun || line.length >= LEAST_WRAPPED_BYTES) && line.length <= MOST_WRAPPED_BYTES;
    return is_full && !ends_sentence(line.text, line.length) && !starts_afresh(next) && is_prose(line) &&
           is_prose(next);
}

/* Whether a sentence ends further on in the paragraph. A list of plain lines has none that does. */
static bool has_full_stop(lw_string text)
{
    for (size_t i = 1; i < text.length && !(text.text[i] == '\n' && text.text[i - 1] == '\n'); i++) {
        if (is_sentence_end(text, i + 1)) {
            return true;
        }
    }
    return false;
}

size_t lw_measure_entry(lw_string text)
{
    size_t line = 0;
    for (size_t i = 0; i < text.length; i++) {
        lw_string rest = {text.text + i + 1, text.length - i - 1};
        if (text.text[i] == '\n') {
            bool has_begun = line == 0 && text.text[0] == ' '; /* in the entry before */
            if (!is_wrapped((lw_string){text.text + line, i - line}, rest, has_begun) ||
                !has_full_stop(rest)) {
                return i + 1;
            }
            line = i + 1;
        } else if (i >= PROSE_BYTES && is_sentence_end(text, i) && is_prose((lw_string){text.text, i})) {
            return i;
        }
    }
    return 0;
}

void lw_put_on_one_line(char *text, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_space = (uint8_t)text[i] <= ' ';
        if (!is_space || (kept > 0 && (text[i] == '\t' || text[kept - 1] != ' '))) {
            text[kept++] = (char)(is_space && text[i] != '\t' ? ' ' : text[i]);
        }
    }
    while (kept > 0 && (uint8_t)text[kept - 1] <= ' ') {
        kept--;
    }
    text[kept] = '\0';
}

lw_status lw_walk_start(lw_walk *out, const lw_stream *stream, size_t entry_bytes)
{
    lw_tape *tape = stream->recorder.tape;
    uint64_t end = lw_tape_end(tape);
    uint64_t start = lw_min(lw_max(lw_tape_start(tape), stream->budget.shape.sinks), end);

    /* A state pins its first few tokens whatever they are. */
    uint64_t mark = 0;
    LW_TRY(lw_tape_find_mark(&mark, tape, start));
    start = start - mark <= LW_SINKS ? mark : start;
    *out = (lw_walk){tape,
                     &stream->model->tokenizer->vocabulary,
                     lw_min(lw_max(entry_bytes, LW_UTF8_MAX_BYTES), LW_ENTRY_BYTES),
                     {start, end},
                     .text_end = start,
                     .source_end = start,
                     .next = start};
    return LW_OK;
}

/* The next mark, by bisection. */
static lw_status find_source_end(lw_walk *w)
{
    w->source_end = w->range.end;
    for (uint64_t unmarked = w->next + 1; unmarked < w->source_end;) {
        uint64_t middle = unmarked + ((w->source_end - unmarked + 1) / 2);
        uint64_t mark = 0;
        LW_TRY(lw_tape_find_mark(&mark, w->tape, middle));
        if (mark > w->next) {
            w->source_end = mark;
        } else {
            unmarked = middle;
        }
    }
    return LW_OK;
}

/* Nobody's words hold a special token, so the markup starts with the first. */
static lw_status find_text_end(lw_walk *w)
{
    lw_token last[MARKUP_TOKENS];
    size_t count = lw_min(w->source_end - w->next, MARKUP_TOKENS);
    LW_TRY(lw_tape_read(last, w->tape, w->source_end - count, count));
    size_t words = 0;
    while (words < count && !(lw_vocabulary_holds(w->vocabulary, last[words]) &&
                              lw_vocabulary_is(w->vocabulary, last[words], LW_TOKEN_SPECIAL))) {
        words++;
    }
    w->text_end = w->source_end - count + words;
    return LW_OK;
}

static lw_status begin_source(lw_walk *w)
{
    w->next = w->source_end;
    LW_TRY(find_source_end(w));
    LW_TRY(find_text_end(w));
    LW_TRY(lw_tape_describe(&w->origin, w->tape, w->next, lw_min(w->source_end - w->next, LW_WALK_TOKENS)));
    w->next = lw_source_is_name(w->origin.source) ? w->text_end : w->next; /* each entry has its source */
    w->line = w->origin.first_line;
    w->starts_source = true;
    w->is_rest = false;
    w->repair = (lw_utf8_repair){0};
    return LW_OK;
}

static lw_status take_token(lw_walk *w)
{
    if (w->next >= w->batch.end) {
        w->batch = (lw_tape_range){w->next, lw_min(w->next + LW_WALK_TOKENS, w->text_end)};
        LW_TRY(lw_tape_read(w->tokens, w->tape, w->next, w->batch.end - w->next));
    }
    w->unspelt = lw_tape_frame_text(w->vocabulary, (lw_tape_frame)w->tokens[w->next++ - w->batch.start]);
    return LW_OK;
}

static bool has_more(const lw_walk *w)
{
    return w->unspelt.length > 0 || w->next < w->text_end;
}

static lw_status fill(lw_walk *w)
{
    while (w->length < w->entry_bytes && has_more(w)) {
        if (w->unspelt.length == 0) {
            LW_TRY(take_token(w));
            continue;
        }
        size_t end = w->length + lw_utf8_repair_write(w->text + w->length, &w->repair, w->unspelt.text, 1);
        w->unspelt = (lw_string){w->unspelt.text + 1, w->unspelt.length - 1};
        for (; w->length < end; w->length++) {
            w->positions[w->length] = w->next - 1;
        }
    }
    return LW_OK;
}

/* At a space, if the second half has one. */
static size_t cut_long_line(const lw_walk *w)
{
    const char *space = memrchr(w->text + (w->length / 2), ' ', w->length - (w->length / 2));
    return space ? (size_t)(space - w->text) : w->length;
}

static bool is_blank(const char *text, size_t length)
{
    while (length > 0 && (uint8_t)text[length - 1] <= ' ') {
        length--;
    }
    return length == 0;
}

static lw_status take_entry(lw_text_entry *out, lw_walk *w)
{
    size_t length = lw_measure_entry((lw_string){w->text, w->length});
    bool is_cut = length == 0 && has_more(w);
    if (length == 0) {
        length = is_cut ? cut_long_line(w) : w->length;
    }
    memcpy(out->text, w->text, length);
    lw_put_on_one_line(out->text, length);
    if (*out->text) { /* for its place, in a document */
        uint64_t first = w->positions[0];
        LW_TRY(lw_tape_describe(&w->origin, w->tape, first, w->positions[length - 1] + 1 - first));
    }
    out->source = w->origin.source;
    out->line = w->line;
    out->position = w->positions[length - 1];
    out->starts_source = w->starts_source;
    out->ends_source = !has_more(w) && is_blank(w->text + length, w->length - length);
    out->is_rest = w->is_rest;

    w->starts_source = w->starts_source && !*out->text;
    w->is_rest = is_cut;
    w->line += w->starts_source ? 0 : lw_count_newlines(w->text, length); /* the origin skips blank lines */
    w->length -= length;
    memmove(w->text, w->text + length, w->length);
    memmove(w->positions, w->positions + length, w->length * sizeof *w->positions);
    return LW_OK;
}

lw_status lw_walk_next(lw_text_entry *out, lw_walk *walk)
{
    *out->text = '\0';
    while (!*out->text) {
        LW_TRY(fill(walk));
        if (walk->length > 0) {
            LW_TRY(take_entry(out, walk));
        } else if (walk->source_end < walk->range.end) {
            LW_TRY(begin_source(walk));
        } else {
            break;
        }
    }
    return LW_OK;
}
