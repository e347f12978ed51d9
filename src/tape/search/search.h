/* A look-up, its working space, and the stages that each aim runs. */
#ifndef LW_TAPE_SEARCH_SEARCH_H
#define LW_TAPE_SEARCH_SEARCH_H

#include "tape/search/candidates.h"
#include "tape/search/matches.h"

enum {
    LW_MAX_MATCHES = 128
};

typedef struct lw_search {
    lw_ring *ring;
    lw_tape_query query; /* with its defaults filled in */
    bool tapers;         /* passages after the first few may be shorter */
    lw_tape_range range; /* on the tape, and not empty */
    lw_tape_found *found;

    lw_tape_question question;
    lw_candidates candidates;
    lw_match matches[LW_MAX_MATCHES]; /* best first, and among equals newest first */
    size_t match_count;
    lw_tape_range
        barren[LW_LANDMARK_TABLE / 2 + 1]; /* for each landmark, a stretch that is known to lack it */
    lw_excerpt text;                       /* any stage may overwrite these two */
    lw_scoring scoring;
} lw_search;

/* `out` starts zeroed. */
lw_status lw_search_run(lw_tape_found *out, lw_search *search, lw_ring *ring, const lw_tape_query *query);

/* Puts a match in its place among the others, if it is good enough. */
void lw_search_keep(lw_search *search, const lw_match *match);

/* lw_ring_find_landmark(), which passes over what an earlier call found nothing in. */
lw_status lw_search_landmark(lw_tape_range *out, lw_search *search, lw_landmark landmark,
                             lw_tape_range range);

/* The start of the source that has a position. */
lw_status lw_search_source(uint64_t *out, lw_search *search, uint64_t position);

/* ranking.c */
lw_status lw_search_words(lw_search *search);

/* places.c */
lw_status lw_search_edge(lw_search *search, bool at_end);
lw_status lw_search_spread(lw_search *search);

/* Takes at most `room` tokens from a heading on, up to the next of its rank. */
lw_status lw_search_section(lw_search *search, uint64_t start, size_t room, float score);

/* Takes at most `room` tokens from the start of the file whose name stands at a position. */
lw_status lw_search_opening(bool *added, lw_search *search, uint64_t name, size_t room, float score);

/* odd.c */
lw_status lw_search_odd(lw_search *search);

/* headings.c: the heading of the unit at a position, or an empty range. */
lw_status lw_search_heading(lw_tape_range *out, lw_search *search, uint64_t position);

#endif
