#include "cli/eval/words.h"

#include <libstemmer.h>
#include <utf8proc.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"

enum {
    START_LETTERS = 5,
    MOST_BYTES = 128 /* of a word; the rest does not count */
};

typedef struct word_cutter {
    cli_words *words;
    cli_word_form form;
    struct sb_stemmer *stemmers[3];
    uint8_t word[MOST_BYTES + 4];
    size_t bytes;
    size_t letters;
    int32_t first;
} word_cutter;

static lw_status add(cli_words *words, const void *bytes, size_t count)
{
    LW_TRY(LW_RESERVE(words->items, words->capacity, words->count + 1));
    words->items[words->count++] = lw_mix_bytes(0, bytes, count);
    return LW_OK;
}

static lw_status end_word(word_cutter *c)
{
    static const char *const languages[] = {"english", "russian", "arabic"};
    size_t bytes = c->bytes;
    c->bytes = c->letters = 0;
    if (bytes == 0 || c->form != CLI_WORD_STEM) {
        return bytes > 0 ? add(c->words, c->word, bytes) : LW_OK;
    }
    size_t script = (size_t)(c->first >= 0x0400) + (size_t)(c->first >= 0x0600);
    c->stemmers[script] = c->stemmers[script] ? c->stemmers[script] : sb_stemmer_new(languages[script], NULL);
    const sb_symbol *stem =
        c->stemmers[script] ? sb_stemmer_stem(c->stemmers[script], c->word, (int)bytes) : NULL;
    if (!stem) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory to stem a word");
    }
    return add(c->words, stem, (size_t)sb_stemmer_length(c->stemmers[script]));
}

static bool is_han(int32_t code)
{
    return code >= 0x3400 && code <= 0x9FFF;
}

static lw_status take(word_cutter *c, int32_t previous, int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    if (is_han(code) || category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) {
        LW_TRY(end_word(c));
        LW_TRY(is_han(code) ? add(c->words, &code, sizeof code) : LW_OK);
        const int32_t pair[] = {previous, code};
        return is_han(code) && is_han(previous) && c->form == CLI_WORD_STEM ? add(c->words, pair, sizeof pair)
                                                                            : LW_OK;
    }
    c->first = c->letters++ == 0 ? code : c->first;
    if (c->bytes < MOST_BYTES && (c->form != CLI_WORD_START || c->letters <= START_LETTERS)) {
        c->bytes += (size_t)utf8proc_encode_char(utf8proc_tolower(code), c->word + c->bytes);
    }
    return LW_OK;
}

lw_status cli_words_add(cli_words *words, lw_string text, cli_word_form form)
{
    word_cutter c = {words, .form = form};
    lw_status status = LW_OK;
    int32_t previous = 0;
    for (size_t at = 0; at < text.length && status == LW_OK;) {
        int32_t code = 0;
        utf8proc_ssize_t bytes =
            utf8proc_iterate((const uint8_t *)text.text + at, (utf8proc_ssize_t)(text.length - at), &code);
        at += bytes > 0 ? (size_t)bytes : 1;
        status = take(&c, previous, bytes > 0 ? code : ' ');
        previous = code;
    }
    status = status == LW_OK ? end_word(&c) : status;
    for (size_t i = 0; i < LW_COUNT(c.stemmers); i++) {
        sb_stemmer_delete(c.stemmers[i]);
    }
    return status;
}

size_t cli_words_count(const cli_words *words, size_t start, size_t end, uint64_t word)
{
    size_t count = 0;
    for (size_t i = start; i < end; i++) {
        count += words->items[i] == word;
    }
    return count;
}
