/* The tape: every token that a stream has read, in a private file, with an index of the words that they
 * spell. Resident memory is fixed. docs/tape.md describes the file and the ranking.
 *
 * Positions count tokens from the creation or the last clearing. Nothing depends on how the tokens were
 * divided among calls. One thread at a time may use a tape, even to read.
 *
 * A file that cannot be made, written or read gives LW_ERROR_IO, and one that is cut off or damaged
 * LW_ERROR_FORMAT. If that happens while appending or cutting, later calls fail likewise until the tape is
 * cleared. */
#ifndef LW_TAPE_TAPE_H
#define LW_TAPE_TAPE_H

#include <longwave/text.h>

#include "archive/archive.h"
#include "tokenizer/spelling.h"

enum {
    LW_TAPE_LEAST_LIMIT = 1 << 16, /* in bytes: one segment */
    LW_TAPE_NAME_BYTES = 1024,     /* of a source's name, with its NUL */
    LW_TAPE_MAX_PASSAGES = 16,
    LW_TAPE_QUESTION_BYTES = 1024,
    LW_TAPE_MAX_KIN = 8,
    LW_TAPE_MAX_OTHERS = 32,

    /* The file's growth for each token, marks apart: with prose, and with any text. */
    LW_TAPE_USUAL_TOKEN_BYTES = 6,
    LW_TAPE_MOST_TOKEN_BYTES = 17
};

typedef struct lw_tape lw_tape;

/* The memory that any tape holds, for all its life. */
size_t lw_tape_resident_bytes(void);

/* The tokenizer must outlive the tape. A NULL folder means TMPDIR if that is set, else /var/tmp, else /tmp.
 * The file never exceeds `limit` bytes; at that size, new segments overwrite the oldest. */
lw_status lw_tape_create(lw_tape **out, const lw_tokenizer *tokenizer, const char *folder, uint64_t limit);
void lw_tape_free(lw_tape *tape);

/* Ids that the tokenizer lacks, as a model's spare output rows are, are kept and spell nothing. */
lw_status lw_tape_append(lw_tape *tape, const lw_token *tokens, size_t count);

/* The tokens that follow come from `source`, starting on `first_line`. The name is copied, and cut between
 * characters if it is too long. Of several marks at one position, the last holds. Before any, the name is ""
 * and the first line is 1.
 *
 * A source that only names another place in the same document, as textfile/place.h has it, goes on with its
 * lines. The functions below do not count it as a mark, but for the name that they give. */
void lw_tape_mark(lw_tape *tape, const char *source, uint64_t first_line);

/* Forgets the tokens and the marks at `position` and after it. What was overwritten stays lost, so a position
 * before the tape's start leaves it empty there. */
lw_status lw_tape_cut(lw_tape *tape, uint64_t position);

/* Makes the tape as new, even after a failure, and gives its disk space back. */
void lw_tape_clear(lw_tape *tape);

/* The tape holds the positions from its start up to its end. The start is 0 until the limit is reached. */
uint64_t lw_tape_start(const lw_tape *tape);
uint64_t lw_tape_end(const lw_tape *tape);
uint64_t lw_tape_file_bytes(const lw_tape *tape);

lw_status lw_tape_read(lw_token *out, lw_tape *tape, uint64_t start, size_t count);

/* The tokens and their marks, to a state file, and from one to a new tape. They must end at `end`, and have
 * ids below `vocab`. Both return the tape's failures, and leave the file's in the archive. */
lw_status lw_tape_save(lw_archive *archive, lw_tape *tape);
lw_status lw_tape_load(lw_archive *archive, lw_tape *tape, uint64_t end, size_t vocab);

typedef struct lw_tape_origin {
    char source[LW_TAPE_NAME_BYTES];
    uint64_t first_line;
    uint64_t last_line;
} lw_tape_origin;

/* Where a range that is not empty comes from. Line breaks at either end of it do not count. Of a range that
 * crosses a mark, only the part before the mark is described. */
lw_status lw_tape_describe(lw_tape_origin *out, lw_tape *tape, uint64_t start, size_t count);

/* The position of the latest mark before `before`, or the tape's start. */
lw_status lw_tape_find_mark(uint64_t *out, lw_tape *tape, uint64_t before);

typedef struct lw_tape_range {
    uint64_t start;
    uint64_t end;
} lw_tape_range;

typedef enum lw_tape_aim {
    LW_AIM_WORDS, /* what matches the question's words, or the section that it names */

    /* One passage at an end of the latest source that is long against the budget, else of the whole range. */
    LW_AIM_START,
    LW_AIM_END,

    LW_AIM_SPREAD, /* telling passages from all over the range, its start among them */
    LW_AIM_ODD     /* the lines that are most unlike the rest, if the rest are alike */
} lw_tape_aim;

/* A word of a question, and others for the same thing. */
typedef struct lw_tape_kin {
    lw_string word;
    size_t count;
    lw_string others[LW_TAPE_MAX_OTHERS]; /* they must outlive the look-up */
    float likeness[LW_TAPE_MAX_OTHERS];   /* from 0, for a word that may be chance, to 1 */
} lw_tape_kin;

/* Fills in the others of at most LW_TAPE_MAX_KIN words, which come with none. */
typedef void (*lw_tape_related_fn)(void *user, lw_tape_kin *words, size_t count);

typedef struct lw_tape_query {
    lw_tape_aim aim;
    const char *text; /* the question, of which LW_TAPE_QUESTION_BYTES are used */
    size_t length;
    lw_tape_range context; /* the previous question and the start of its reply; may be empty */

    uint64_t from;   /* passages lie at this position or after it, */
    uint64_t before; /* and before this one */
    size_t budget;   /* tokens in all the passages and their headings together */
    size_t overhead; /* what each passage takes from the budget besides, as for a label */
    size_t most;     /* passages; 0 means LW_TAPE_MAX_PASSAGES */
    size_t least;    /* each passage grows to about this many tokens; 0 means a default */

    lw_tape_related_fn related; /* may be NULL */
    void *user;
} lw_tape_query;

typedef struct lw_tape_passage {
    uint64_t start;
    size_t count;
    float score; /* comparable only within one look-up */

    /* The line of the same source that it stands under: a heading, a title, a date, or a table's header. It
     * is empty if there is none, or if the passage has it. It may lie before the query's range. */
    lw_tape_range heading;
} lw_tape_passage;

typedef enum lw_tape_match {
    LW_MATCH_NONE, /* nothing, or only by chance: there are no passages */
    LW_MATCH_WEAK,
    LW_MATCH_LONE, /* the question has one word, which is rare but is no name */
    LW_MATCH_STRONG
} lw_tape_match;

typedef struct lw_tape_found {
    lw_tape_passage passages[LW_TAPE_MAX_PASSAGES]; /* oldest first */
    size_t count;
    lw_tape_match match;
    bool asks;       /* the query is worded as a question */
    bool is_crowded; /* many more places match about as well as those that fit */
} lw_tape_found;

/* The passages that best answer a query, or none. They do not overlap, cross a mark or hold a special token.
 */
lw_status lw_tape_look_up(lw_tape_found *out, lw_tape *tape, const lw_tape_query *query);

#endif
