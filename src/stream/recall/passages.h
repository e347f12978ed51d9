/* What a question has recalled, as text: for the model to read, and for the caller to list. */
#ifndef LW_STREAM_RECALL_PASSAGES_H
#define LW_STREAM_RECALL_PASSAGES_H

#include <longwave/recall.h>

#include "tape/tape.h"

/* Among the texts of a list. It ends with a NUL. */
typedef struct lw_listed_text {
    size_t start;
    size_t length;
} lw_listed_text;

typedef struct lw_listed_passage {
    lw_tape_passage range;
    lw_tape_origin origin;
    lw_listed_text text;
    lw_listed_text heading;
} lw_listed_passage;

/* One block of lw_passages_bytes() that holds no pointers. */
typedef struct lw_passages {
    size_t slots;
    lw_lookup lookup;
    bool needs_whole;
    bool are_answers; /* to words that ask. This is not saved */
    size_t count;
    lw_listed_passage items[LW_TAPE_MAX_PASSAGES];
    lw_listed_text list; /* of the cases that a pass over the whole tape has found */
    size_t text_bytes;
    char texts[];
} lw_passages;

size_t lw_passages_bytes(size_t slots);

/* An empty list, to be released with free(). NULL for lack of memory. */
lw_passages *lw_passages_create(size_t slots);

void lw_passages_clear(lw_passages *passages);

/* `to` is left empty if it has fewer slots, and no room. */
void lw_passages_copy(lw_passages *to, const lw_passages *from);

/* Fills an empty list. A failure is the tape's. */
lw_status lw_passages_fill(lw_passages *passages, const lw_tape_found *found, lw_tape *tape,
                           const lw_tokenizer *tokenizer);

/* Instead, keeps as many whole lines of such a list as fit. */
void lw_passages_keep_list(lw_passages *passages, lw_string list);
lw_string lw_passages_list(const lw_passages *passages);

lw_passage lw_passages_get(const lw_passages *passages, size_t index);

/* Saves the list, or loads one that is empty, for a stream of so many tokens. */
void lw_passages_archive(lw_archive *archive, lw_passages *passages, uint64_t stream_tokens);

#endif
