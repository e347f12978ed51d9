/* The layers of one head share its arena of cells. Room goes from those whose merges are cheap to those whose
 * merges are dear, a panel at a time. */
#ifndef LW_ATTENTION_FOLD_SHARE_H
#define LW_ATTENTION_FOLD_SHARE_H

#include "attention/wave.h"

/* Sets each layer's `next_gained` from the prices. */
void lw_share_decide(const lw_wave *layers, size_t head);

/* Lays the runs out for `next_gained`. Layers that give up a panel must have folded, and those that gain one
 * must not have. */
void lw_share_move(const lw_wave *layers, size_t head);

/* For a state that came from outside: whether the ledgers could be those of a state at `settled`. If so,
 * every run lies within the arena, now and after the next fold. */
bool lw_share_is_sound(const lw_wave *layers, size_t head);

#endif
