/* Inside one head's block.
 *
 * Keys and values lie in tiles of up to 128 slots, as halves, in the panels that the gemm kernel reads in
 * order:
 *
 *   keys    [slot / 32][width][slot % 32]     rotated to their positions
 *   values  [width / 32][slot][width % 32]
 *
 * The slots are numbered through four parts, each with tiles of its own. Which are live follows from `seen`.
 */
#ifndef LW_ATTENTION_STATE_H
#define LW_ATTENTION_STATE_H

#include "attention/wave.h"

typedef enum lw_part {
    LW_PART_CELLS,
    LW_PART_WINDOW, /* a ring of tiles, one for each block of positions */
    LW_PART_SINKS,  /* those that have left the window, still at their own positions */
    LW_PART_RECALL, /* at the positions that follow the sinks' */
    LW_PARTS
} lw_part;

/* Cell `joining` merges into the older cell `home`, which stays. */
typedef struct lw_merge {
    uint32_t joining;
    uint32_t home;
} lw_merge;

/* Pointers into a block. All but `mean_keys` and `tiles` are empty in a state with no cells. */
typedef struct lw_head {
    float *moment;  /* [width][width]: of recent queries, to an arbitrary scale */
    float *vessel;  /* [width][2 * width]: C_kk beside C_kv */
    float *freedom; /* one number: how many tokens' scatter the vessel holds */
    lw_merge *plan; /* [LW_BLOCK]: the merges chosen for the next fold, by rising `joining` */

    /* For each cell */
    float *mass;
    float *age; /* of the centre, at the start of this block */
    float *variance;
    float *log_mass; /* base 2 */
    float *spread;   /* 1 - 1 / mass */

    /* For each slot of the cells and the window */
    float *heat; /* up to the start of this block */
    uint32_t
        *block_heat[2]; /* since then, in fixed point: from queries before lw_planning_offset(), and after */

    lw_half *mean_keys; /* [cells][width], unrotated */
    lw_half *tiles;
} lw_head;

lw_head lw_wave_head(const lw_wave *wave, size_t head);

typedef struct lw_tile {
    lw_half *keys;
    lw_half *values;
    size_t first_slot;
    size_t slots;
} lw_tile;

static inline size_t lw_window_tiles(const lw_wave_shape *shape)
{
    return lw_ceil_div(shape->window, LW_BLOCK) + 1;
}

/* Of LW_PARTS, it is the number of all slots. */
static inline size_t lw_first_slot(const lw_wave_shape *shape, lw_part part)
{
    return (part > LW_PART_CELLS ? lw_round_up(shape->cells, LW_PANEL) : 0) +
           (part > LW_PART_WINDOW ? lw_window_tiles(shape) * LW_BLOCK : 0) +
           (part > LW_PART_SINKS ? lw_round_up(shape->sinks, LW_PANEL) : 0) +
           (part > LW_PART_RECALL ? lw_round_up(shape->recall_slots, LW_PANEL) : 0);
}

static inline size_t lw_heated_slots(const lw_wave_shape *shape)
{
    return shape->cells > 0 ? lw_first_slot(shape, LW_PART_SINKS) : 0;
}

static inline size_t lw_slot_of_position(const lw_wave_shape *shape, uint64_t position)
{
    return lw_first_slot(shape, LW_PART_WINDOW) + position % (lw_window_tiles(shape) * LW_BLOCK);
}

/* The tile that holds a slot. */
lw_tile lw_tile_at(const lw_wave_shape *shape, const lw_head *head, size_t slot);

/* Each moves `width` halves to or from one slot of its tile. */
void lw_tile_put_key(const lw_tile *tile, size_t width, size_t slot, const lw_half *key);
void lw_tile_get_key(lw_half *key, const lw_tile *tile, size_t width, size_t slot);
void lw_tile_put_value(const lw_tile *tile, size_t width, size_t slot, const lw_half *value);
void lw_tile_get_value(lw_half *value, const lw_tile *tile, size_t width, size_t slot);

/* What is where during the block that holds a position. */
typedef struct lw_epoch {
    uint64_t start; /* of the block */
    uint64_t edge;  /* the oldest position in the window */
    size_t sinks;   /* that have left the window */
    size_t cells;
    bool merged; /* some cell has stood for more than one token */
} lw_epoch;

lw_epoch lw_epoch_at(const lw_wave_shape *shape, uint64_t position);

/* Choosing merges is most of a fold. The choice uses only the block's queries before this offset, so it can
 * be made head by head during the rest of the block, and no single token waits for all of it. It also needs
 * the tokens that will leave, and a very short window does not have those in time. */
static inline size_t lw_planning_offset(const lw_wave_shape *shape)
{
    const size_t lead = 32;
    return shape->window >= lead ? LW_BLOCK - lead : LW_BLOCK;
}

/* What a whole query's attention counts in block_heat. A block's total then fits in 32 bits. */
static inline float lw_heat_unit(const lw_wave_shape *shape)
{
    return 0x1p24F / (float)lw_max(shape->group, 8);
}

#endif
