/* Inside the state, which is a KV cache of fixed size.
 *
 * Each layer has a block for each head. Its keys and values lie in tiles of up to 128 slots, as f16, in
 * the panels that the gemm kernel reads in order:
 *
 *   keys    [slot / 32][width][slot % 32]     rotated to their positions
 *   values  [width / 32][slot][width % 32]
 *
 * The cells of one head, through all the layers, lie in one arena, in which each layer has a run of panels.
 */
#ifndef LW_ATTENTION_STATE_H
#define LW_ATTENTION_STATE_H

#include "attention/wave.h"

/* For each slot, the sum of the squares of the attention that it has had. */
typedef struct lw_heat {
    float *past;     /* up to the start of this block */
    uint32_t *fresh; /* since then, in fixed point */
} lw_heat;

/* A run of cells, oldest first. A key or value is its bytes times its scale. */
typedef struct lw_run {
    int8_t *keys;   /* [cell / 32][width][cell % 32], rotated */
    int8_t *values; /* [cell][width] */
    lw_f16 *key_scales;
    lw_f16 *value_scales;
    float *mass;
    float *age; /* of the centre, at the start of this block */
    lw_heat heat;
} lw_run;

/* Pointers into a block and its arena. All but `tiles` are empty in a state with no cells. */
typedef struct lw_head {
    lw_ledger *ledger;
    float *query_energy; /* [width]: of recent queries, to an arbitrary scale */
    /* [width]: the scatter of keys that merging lost, as a mean over each pair, times its steadiness. It is a
     * sum, to be divided by the ledger's `dof`. */
    float *key_variance;
    lw_cell_merge *plan; /* [LW_MOST_MERGES]: the merges chosen for the next fold, by rising `home` */
    lw_heat window_heat;
    lw_f16 *tiles;
    lw_run cells;
} lw_head;

lw_head lw_wave_head(const lw_wave *wave, size_t head);

/* The same, but `cells` is the whole arena. It reads no memory, which may therefore be a device's. */
lw_head lw_wave_head_and_arena(const lw_wave *wave, size_t head);

size_t lw_wave_block_bytes(const lw_wave_shape *shape);

/* It comes first in a block. */
static inline lw_ledger *lw_wave_ledger(const lw_wave *wave, size_t head)
{
    return (lw_ledger *)(wave->blocks + head * wave->block_bytes);
}

/* The cells that a layer has when it has gained so many panels. */
static inline size_t lw_quota(const lw_wave_shape *shape, int32_t gained)
{
    return shape->cells + (size_t)((ptrdiff_t)gained * LW_PANEL);
}

/* No layer's quota passes this. */
static inline size_t lw_greatest_quota(const lw_wave_shape *shape)
{
    size_t most = lw_min(3 * shape->cells, shape->horizon - shape->window - shape->sinks);
    return shape->layers > 1 ? most : shape->cells;
}

/* A cell's key has an item in every LW_PANEL bytes from here. */
static inline int8_t *lw_run_key_column(const lw_run *run, size_t width, size_t cell)
{
    return run->keys + cell / LW_PANEL * width * LW_PANEL + cell % LW_PANEL;
}

/* Copies `count` cells, a multiple of 32, to a place `panels` later in their arena. The two may overlap. */
void lw_run_move(const lw_run *run, size_t width, size_t count, ptrdiff_t panels);

typedef struct lw_tile {
    lw_f16 *keys;
    lw_f16 *values;
    size_t first_slot;
    size_t slots;
} lw_tile;

static inline size_t lw_window_tiles(const lw_wave_shape *shape)
{
    return lw_ceil_div(shape->window, LW_BLOCK) + 1;
}

/* Of LW_REGION_CELLS, it is the number of slots in a block. */
static inline size_t lw_first_slot(const lw_wave_shape *shape, lw_region region)
{
    return (region > LW_REGION_WINDOW ? lw_window_tiles(shape) * LW_BLOCK : 0) +
           (region > LW_REGION_SINKS ? lw_round_up(shape->sinks, LW_PANEL) : 0);
}

static inline size_t lw_slot_of_position(const lw_wave_shape *shape, uint64_t position)
{
    return position % (lw_window_tiles(shape) * LW_BLOCK);
}

/* The tile that holds a slot. */
lw_tile lw_tile_at(const lw_wave_shape *shape, const lw_head *head, size_t slot);

/* Each moves `width` items to or from one slot of its tile. */
void lw_tile_put_key(const lw_tile *tile, size_t width, size_t slot, const lw_f16 *key);
void lw_tile_get_key(lw_f16 *key, const lw_tile *tile, size_t width, size_t slot);
void lw_tile_put_value(const lw_tile *tile, size_t width, size_t slot, const lw_f16 *value);
void lw_tile_get_value(lw_f16 *value, const lw_tile *tile, size_t width, size_t slot);

/* What is where during the block that holds a position. */
typedef struct lw_epoch {
    uint64_t start; /* of the block */
    uint64_t edge;  /* the oldest position in the window */
    size_t sinks;   /* that have left the window */
    size_t cells;   /* in a layer that has gained none */
    bool merged;    /* some cell has stood for more than one token */
} lw_epoch;

lw_epoch lw_epoch_at(const lw_wave_shape *shape, uint64_t position);

/* Quotas are even until the cells are full. */
static inline size_t lw_live_cells(const lw_epoch *epoch, int32_t gained)
{
    return epoch->cells + (size_t)((ptrdiff_t)gained * LW_PANEL);
}

/* Choosing merges is most of a fold. The statistics take only the block's queries before this offset, so the
 * choice can be made head by head during the rest of the block, and no single token waits for all of it. It
 * also needs the tokens that will leave, and a very short window does not have those in time. */
static inline size_t lw_planning_offset(const lw_wave_shape *shape)
{
    const size_t lead = 32;
    return shape->window >= lead ? LW_BLOCK - lead : LW_BLOCK;
}

/* How many heads have their plan by a position, which counts from the start of its block. Heads are numbered
 * through all the layers. A shard keeps to the whole model's order, so a state is the same in any shares. */
static inline size_t lw_heads_planned(const lw_wave_shape *shape, size_t offset)
{
    size_t first = lw_planning_offset(shape);
    size_t heads = lw_max(shape->all_heads, shape->heads);
    size_t planned =
        offset < first ? 0 : shape->layers * heads * (offset - first + 1) / (LW_BLOCK - first + 1);
    size_t in_last = planned % heads - lw_min(planned % heads, shape->first_head);
    return planned / heads * shape->heads + lw_min(in_last, shape->heads);
}

/* What a whole query's attention counts in fresh heat. A block's total then fits in 32 bits. */
static inline float lw_heat_unit(const lw_wave_shape *shape)
{
    return 0x1.Fp24F / (float)lw_max(shape->group, 8);
}

#endif
