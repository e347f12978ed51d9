/* Textbook BM25, as someone would use it to put a long text's best pieces in a prompt. */
#ifndef LW_CLI_BM25_H
#define LW_CLI_BM25_H

#include <longwave/text.h>

#include "cli/eval/questions.h"
#include "cli/eval/words.h"

typedef struct cli_bm25 {
    struct cli_piece *pieces; /* of about 56 tokens, which end with a sentence or a line */
    size_t count;
    size_t capacity;
    cli_words words;
    cli_span *chosen; /* by the latest search, in their order; those that touch are joined */
    size_t chosen_count;
} cli_bm25;

/* Free it whether or not this succeeds. */
lw_status cli_bm25_index(cli_bm25 *out, lw_string text, const lw_tokenizer *tokenizer);
void cli_bm25_free(cli_bm25 *index);

/* Fills a budget of tokens from the top. */
lw_status cli_bm25_search(cli_bm25 *index, lw_string question, size_t budget);

#endif
