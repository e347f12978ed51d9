#include "cli/eval/filler.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/utf8.h"

enum {
    LONGEST_TITLE = 4 /* "Mrs." ends no sentence */
};

static bool ends_sentence(const char *word, size_t length)
{
    if (length <= LONGEST_TITLE && isupper((unsigned char)word[0])) {
        return false;
    }
    length -= length > 1 && word[length - 1] == '"';
    return word[length - 1] == '.' || word[length - 1] == '?' || word[length - 1] == '!';
}

size_t cli_sentence_length(const char *text, size_t length)
{
    bool has_words = false;
    size_t word = 0;
    for (size_t at = 0; at < length; at++) {
        if (!isspace((unsigned char)text[at])) {
            has_words = true;
            continue;
        }
        if ((has_words && text[at] == '\n') || (at > word && ends_sentence(text + word, at - word))) {
            return at;
        }
        word = at + 1;
    }
    return length;
}

/* Before the last word of a sentence that is too long or, if it is all one word, between two characters. */
static size_t cut_short(const char *text, size_t length)
{
    for (size_t at = CLI_SENTENCE_BYTES; at > 0; at--) {
        if (text[at] == ' ') {
            return at;
        }
    }
    return lw_utf8_fit(text, length, CLI_SENTENCE_BYTES);
}

static lw_status start_again(cli_filler *filler)
{
    for (size_t i = 0; i < filler->files->count; i++) {
        const lw_text_file *file = filler->files->parts[i].file;
        if (!file->rereadable) {
            return LW_FAIL(LW_ERROR_FORMAT, "the text is shorter than --tokens, and %s cannot be read again",
                           lw_text_file_name(file));
        }
    }
    if (!filler->has_words) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s has no text to plant facts in",
                       lw_text_file_name(filler->files->parts[0].file));
    }
    filler->has_words = false;
    filler->file = 0;
    filler->repeats++;
    return LW_OK;
}

static lw_status read_slice(cli_filler *filler)
{
    if (filler->file == filler->files->count) {
        LW_TRY(start_again(filler));
    }
    lw_text_file *file = filler->files->parts[filler->file].file;
    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_text_file_next(&text, &length, file));
    if (length == 0) {
        lw_text_file_close(file);
        filler->file++;
        text = "\n";
        length = filler->last != '\n';
    }
    memcpy(filler->text + filler->length, text, length);
    filler->length += length;
    filler->last = text[length > 0 ? length - 1 : 0];
    return LW_OK;
}

static lw_status take_sentence(cli_filler *filler)
{
    size_t length = cli_sentence_length(filler->text, filler->length);
    while (length == filler->length && length <= CLI_SENTENCE_BYTES) {
        LW_TRY(read_slice(filler));
        length = cli_sentence_length(filler->text, filler->length);
    }
    if (length > CLI_SENTENCE_BYTES) {
        length = cut_short(filler->text, filler->length);
    }
    memcpy(filler->sentence, filler->text, length);
    filler->sentence[length] = '\0';
    filler->length -= length;
    memmove(filler->text, filler->text + length, filler->length);
    return LW_OK;
}

lw_status cli_filler_next(const char **sentence, cli_filler *filler)
{
    do {
        LW_TRY(take_sentence(filler));
    } while (cli_quiz_leaks(filler->quiz, filler->sentence));
    *sentence = filler->sentence;
    filler->has_words = filler->has_words || filler->sentence[strspn(filler->sentence, " \t\n")] != '\0';
    return LW_OK;
}
