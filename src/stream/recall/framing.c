#include "stream/recall/framing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/utf8.h"
#include "stream/recall/source.h"
#include "tape/text/characters.h"
#include "textfile/place.h"

enum {
    NAME_BYTES = 40 /* a longer path loses its first folders */
};

static const char *const titles[] = {
    [LW_AIM_WORDS] = "Passages from earlier in the text",
    [LW_AIM_START] = "The start of the text",
    [LW_AIM_END] = "The end of the text",
    [LW_AIM_SPREAD] = "Passages from all over the text",
    [LW_AIM_ODD] = "The lines that stand out in the text",
};

typedef struct page {
    FILE *out;
    char *text;
    size_t length;
} page;

static bool begin(page *p, const char *title, lw_inquiry inquiry)
{
    *p = (page){0};
    p->out = open_memstream(&p->text, &p->length);
    return p->out &&
           fprintf(p->out, "%s---\n\n%s:\n\n", inquiry.asking == LW_ASKS_AGAIN ? "\n\n" : "", title) > 0;
}

static char *end(page *p, bool is_whole, const char *lead, lw_inquiry inquiry)
{
    int length = inquiry.asking == LW_ASKS_AGAIN ? (int)inquiry.question.length : 0;
    is_whole = is_whole && fprintf(p->out, "%s%.*s", lead, length, length ? inquiry.question.text : "") > 0;
    if ((p->out && fclose(p->out) != 0) || !is_whole || !p->text) {
        free(p->text);
        (void)LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the recalled passages");
        return NULL;
    }
    return p->text;
}

/* A section's title is left to the passage's heading. */
static lw_string shorten(const char *source)
{
    size_t file = lw_source_file_bytes(source);
    size_t start = 0;
    while (file - start > NAME_BYTES && memchr(source + start, '/', file - start)) {
        start += strcspn(source + start, "/") + 1;
    }
    return (lw_string){source + start, (lw_source_has_page(source) ? strlen(source) : file) - start};
}

/* Without its blank lines at either end, but with its indentation. */
static lw_string trim(const char *text, size_t length)
{
    size_t start = 0;
    for (size_t at = 0; at < length && strchr(" \t\n", text[at]); at++) {
        start = text[at] == '\n' ? at + 1 : start;
    }
    start += length - start > 1 && text[start] == ' ' && text[start + 1] != ' ';
    while (length > start && strchr(" \t\n", text[length - 1])) {
        length--;
    }
    return (lw_string){text + start, length - start};
}

static bool is_ascii(lw_string text)
{
    bool is = true;
    for (size_t i = 0; i < text.length; i++) {
        is &= (uint8_t)text.text[i] < 0x80;
    }
    return is;
}

/* With the characters beyond ASCII that \u escapes stand for. */
static bool print_unescaped(FILE *out, lw_string text)
{
    bool is_whole = true;
    while (text.length > 0 && is_whole) {
        lw_characters ahead = {.rest = text};
        bool is_escape = text.length > 1 && text.text[0] == '\\' && text.text[1] == 'u';
        int32_t code = is_escape ? lw_characters_next(&ahead) : 0;
        char bytes[LW_UTF8_MAX_BYTES] = {text.text[0]};
        size_t length = code >= 0x80 ? lw_utf8_put(bytes, (uint32_t)code) : 1;
        is_whole = fwrite(bytes, 1, length, out) == length;
        text = code >= 0x80 ? ahead.rest : (lw_string){text.text + 1, text.length - 1};
    }
    return is_whole;
}

/* A model cannot tell that escapes spell the letters of a question. For any other, they may be what is to be
 * quoted. */
static bool print_passage(FILE *out, lw_passage passage, lw_string question)
{
    lw_string name = shorten(*passage.source ? passage.source : "text");
    lw_string text = trim(passage.text, passage.length);
    return fprintf(out, "[%.*s%s]\n%s%s", (int)name.length, name.text,
                   lw_say_lines(passage.source, passage.first_line, passage.last_line).text, passage.heading,
                   *passage.heading ? "\n" : "") > 0 &&
           (is_ascii(question) ? fwrite(text.text, 1, text.length, out) == text.length
                               : print_unescaped(out, text)) &&
           fputs("\n\n", out) >= 0;
}

/* A model heeds most what is nearest to the question, so the best match goes last. Equals keep their order.
 */
static void arrange(size_t order[LW_TAPE_MAX_PASSAGES], const lw_passages *passages, lw_tape_aim aim)
{
    bool is_ranked = aim == LW_AIM_WORDS && !passages->needs_whole;
    for (size_t i = 0; i < passages->count; i++) {
        size_t at = i;
        float score = passages->items[i].range.score;
        for (; is_ranked && at > 0 && passages->items[order[at - 1]].range.score > score; at--) {
            order[at] = order[at - 1];
        }
        order[at] = i;
    }
}

char *lw_frame_passages(const lw_passages *passages, lw_tape_aim aim, lw_inquiry inquiry)
{
    size_t order[LW_TAPE_MAX_PASSAGES];
    arrange(order, passages, aim);
    page p;
    bool is_whole = begin(&p, titles[aim], inquiry);
    for (size_t i = 0; i < passages->count && is_whole; i++) {
        is_whole = print_passage(p.out, lw_passages_get(passages, order[i]), inquiry.question);
    }
    bool asks = passages->are_answers && inquiry.asking != LW_GOES_ON;
    /* A lead that speaks of the passages makes a small model talk about them, rather than answer. */
    return end(&p, is_whole, asks ? "---\n\nAnswer this question:\n" : "---\n\n", inquiry);
}

char *lw_frame_notes(lw_string notes, lw_inquiry inquiry)
{
    page p;
    notes = trim(notes.text, notes.length);
    bool is_whole = begin(&p, "Notes from reading all of the text", inquiry) &&
                    fprintf(p.out, "%.*s\n\n", (int)notes.length, notes.text) > 0;
    return end(&p, is_whole, "Using these notes, answer:\n", inquiry);
}
