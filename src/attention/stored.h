/* A head's state as a file holds it: only what is live, token by token and cell by cell, with no padding,
 * tiles or panels. docs/formats.md gives the layout. */
#ifndef LW_ATTENTION_STORED_H
#define LW_ATTENTION_STORED_H

#include "archive/archive.h"
#include "attention/wave.h"

/* What each layer has in a file from before LW_FIRST_VERSION_IN_LINE, if its stream had recall. Loading
 * passes over it. */
typedef struct lw_retired_slots {
    size_t sinks;  /* that even a layer with none of its own kept */
    size_t tokens; /* that were recalled */
} lw_retired_slots;

/* Saves or loads one head of all the shape's layers, which are settled. Loading needs a new state whose
 * counters have been set. It checks all that reading and folding rely on. */
void lw_wave_archive(lw_archive *archive, const lw_wave *layers, size_t head, lw_retired_slots retired);

#endif
