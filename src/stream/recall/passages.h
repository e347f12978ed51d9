/* What a question has recalled: the tokens for the slots, and their description for the caller. */
#ifndef LW_STREAM_RECALL_PASSAGES_H
#define LW_STREAM_RECALL_PASSAGES_H

#include <longwave/recall.h>

#include "tape/tape.h"

typedef struct lw_listed_passage {
    lw_tape_passage range;
    lw_tape_origin origin;
    size_t text_start;
    size_t text_length;
} lw_listed_passage;

/* One block of lw_passages_bytes() that holds no pointers. */
typedef struct lw_passages {
    size_t slots;
    size_t count;
    lw_listed_passage items[LW_TAPE_MAX_PASSAGES];
    size_t token_count;
    size_t text_bytes;
    lw_token tokens[]; /* [slots], and then the texts */
} lw_passages;

size_t lw_passages_bytes(size_t slots);

/* An empty list, to be released with free(). NULL for lack of memory. */
lw_passages *lw_passages_create(size_t slots);

void lw_passages_clear(lw_passages *passages);

/* Fills the list with what the query finds, whose budget it sets. A failure is the tape's. */
lw_status lw_passages_find(lw_passages *passages, lw_tape *tape, const lw_tokenizer *tokenizer,
                           lw_tape_query query);

lw_passage lw_passages_get(const lw_passages *passages, size_t index);

/* Saves the list, or loads one that is empty, for a stream of so many tokens. The slots have read its tokens,
 * so only their count is kept. */
void lw_passages_archive(lw_archive *archive, lw_passages *passages, uint64_t stream_tokens);

#endif
