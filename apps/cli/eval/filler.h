/* The text that facts are planted in: files one after another, over and over, a sentence at a time. */
#ifndef LW_CLI_FILLER_H
#define LW_CLI_FILLER_H

#include "cli/eval/quiz.h"
#include "cli/setup/input.h"

enum {
    CLI_SENTENCE_BYTES = 512 /* a longer one is cut */
};

/* Start it zeroed, but for `files` and `quiz`. */
typedef struct cli_filler {
    cli_inputs *files;
    const cli_quiz *quiz; /* a sentence that happens to have one of its values is left out */
    size_t file;          /* the one being read */
    uint64_t repeats;     /* how often the text has started again */
    bool has_words;       /* whether this pass has yielded any */

    char text[CLI_SENTENCE_BYTES + LW_SLICE_BYTES];
    size_t length;
    char last; /* the latest byte read */
    char sentence[CLI_SENTENCE_BYTES + 1];
} cli_filler;

/* The next sentence or line, with the blanks before it. Valid until the next call. */
lw_status cli_filler_next(const char **sentence, cli_filler *filler);

/* The length of the first sentence or line of a text, with the blanks before it. All, if none ends in it. */
size_t cli_sentence_length(const char *text, size_t length);

#endif
