/* The layout of a PDF's page. Each few bytes are a word in its box. Wherever they stand, all the words must
 * come out, and none twice. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "document/pdf_page.h"
#include "fuzz.h"

typedef struct placed_word {
    uint8_t kind; /* what it starts, and its text */
    uint8_t left; /* in threes of points */
    uint8_t top;
    uint8_t width;
    uint8_t height;
} placed_word;

/* Each has one x. */
static const char *const texts[] = {"x",
                                    "Ax",
                                    "xa-",
                                    "1x.",
                                    "xylophones and so on, in a long line,",
                                    "\xE4\xB8\xADx",
                                    "\xD7\x90x\xD7\x91",
                                    "x . . . . . 7"};

/* Blocks side by side, whose lines are a whole number of rows apart. */
static void seed_columns(size_t columns, size_t block_lines, size_t text)
{
    test_bytes page = {0};
    for (size_t column = 0; column < columns; column++) {
        for (size_t line = 0; line < 12; line++) {
            size_t starts = line % block_lines == 0 ? LW_PDF_BLOCK : LW_PDF_LINE;
            placed_word word = {(uint8_t)(3 * text + starts), (uint8_t)(60 * column),
                                (uint8_t)(4 * line + 2 * (line / block_lines)), 50, 10};
            test_put(&page, &word, sizeof word);
        }
    }
    fuzz_seed(page.data, page.length);
    free(page.data);
}

static void prepare(void)
{
    for (size_t text = 0; text < LW_COUNT(texts); text++) {
        seed_columns(2, 12, text);
        seed_columns(3, 3, text);
    }
}

static size_t count_marks(const lw_spool *spool)
{
    static lw_spool_piece piece;
    size_t count = 0;
    for (uint64_t at = 0; at < spool->end;) {
        assert_int_equal(lw_spool_read(&piece, spool, &at), LW_OK);
        for (size_t i = 0; i < piece.length; i++) {
            count += piece.text[i] == 'x';
        }
    }
    return count;
}

static bool run(lw_string input)
{
    lw_pdf_page page = {0};
    size_t count = input.length / sizeof(placed_word);
    for (const placed_word *w = (const placed_word *)input.text; page.word_count < count; w++) {
        const char *text = texts[w->kind / 3U % LW_COUNT(texts)];
        lw_pdf_page_begin(&page, (lw_pdf_start)(w->kind % 3));
        lw_box box = {(float)(3 * w->left), (float)(3 * w->top), (float)(3 * (w->left + w->width)),
                      (float)(3 * w->top + w->height)};
        assert_int_equal(lw_pdf_page_begin_word(&page, box), LW_OK);
        assert_int_equal(lw_pdf_page_add_text(&page, text, strlen(text)), LW_OK);
    }
    lw_writer *writer = lw_alloc(1, sizeof *writer);
    assert_non_null(writer);
    assert_int_equal(lw_spool_create(&writer->spool, fuzz_folder()), LW_OK);
    assert_int_equal(lw_pdf_page_write(&page, writer), LW_OK);
    assert_int_equal(lw_writer_finish(writer), LW_OK);
    assert_int_equal(count_marks(writer->spool), count);
    lw_spool_release(writer->spool);
    free(writer);
    lw_pdf_page_free(&page);
    return true;
}

const fuzz_target fuzz_this = {prepare, run, NULL};
