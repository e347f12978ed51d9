/* A flat state is nothing but bytes, counters included, so that a caller can keep it in an array. Zeros are
 * the empty state. The caller may copy it, take some of its heads, or damage it: it is checked at every use.
 */
#ifndef LW_ATTENTION_FLAT_STATE_H
#define LW_ATTENTION_FLAT_STATE_H

#include "attention/wave.h"

enum {
    LW_FLAT_STATE_ALIGNMENT = 8
};

/* Each head's bytes start with one, in a cache line of its own. */
typedef struct lw_flat_state_header {
    uint64_t fingerprint; /* of the shape; 0 while the state is empty */
    uint64_t seen;        /* by all the layers */
    uint32_t layers_ahead;
    uint32_t tokens_ahead; /* that those layers have read beyond `seen` */
} lw_flat_state_header;

typedef struct lw_flat_state {
    const lw_wave_shape *shape;
    uint8_t *memory;
    size_t stride;   /* from one head's bytes to the next */
    lw_wave *layers; /* room for the shape's, to work in */
} lw_flat_state;

/* For each head, through all the layers. */
size_t lw_flat_state_bytes(const lw_wave_shape *shape);

/* Checks the state, and that this layer is next. Gives the most tokens that can then be read. */
lw_status lw_flat_state_open(size_t *room, const lw_flat_state *state, size_t layer);

/* As lw_wave_read(), straight after lw_flat_state_open(), but there may be no tokens. The last layer settles
 * the state. */
lw_status lw_flat_state_read(lw_wave_engine *engine, const lw_flat_state *state, size_t layer,
                             const lw_wave_tokens *tokens);

/* The parts of those two, for a state that is on a device. */

/* Reads only the headers, and the ledgers of layers that are laid out already. Sets the layers' counters. */
lw_status lw_flat_state_check(const lw_flat_state *state, size_t layer);

/* The next layer takes so many tokens. */
lw_status lw_flat_state_advance(lw_flat_state_header *header, const lw_wave_shape *shape, size_t tokens);

/* If so, the layers are made ready to settle the whole block. */
bool lw_flat_state_ends_block(lw_wave *layers, const lw_flat_state_header *before,
                              const lw_flat_state_header *after);

#endif
