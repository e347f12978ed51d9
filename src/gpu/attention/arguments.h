/* The arguments of this folder's kernels. A state has the bytes that attention/state.h describes, with all of
 * a head together. */
#ifndef LW_GPU_ATTENTION_ARGUMENTS_H
#define LW_GPU_ATTENTION_ARGUMENTS_H

#include "attention/terms.h"
#include "gpu/kernels/input.h"

enum {
    LW_SCAN_THREADS = LW_BLOCK,
    LW_SCAN_WAYS = 8,            /* a tile's keys are 16 threads wide, and so many sets of those share it */
    LW_SCAN_QUERY_FLOATS = 4096, /* of the rows that a work group scans with */
    LW_HEAT_TILES = 2,           /* for each work group */
    LW_PARTNER_THREADS = 96,
    LW_SKETCH_ROOM = LW_MAX_HEAD_WIDTH / 2 /* items of a panel's sketches in shared memory */
};

/* lw_wave_shape, and where things lie. */
typedef struct lw_gpu_shape {
    uint64_t head_bytes;
    uint64_t block_bytes;
    /* From the start of a block. */
    uint64_t energy;
    uint64_t key_variance;
    uint64_t plan;
    uint64_t past_heat;
    uint64_t fresh_heat;
    uint64_t tiles;
    /* From the start of a head. */
    uint64_t keys;
    uint64_t values;
    uint64_t key_scales;
    uint64_t value_scales;
    uint64_t mass;
    uint64_t age;
    uint64_t past_cell_heat;
    uint64_t fresh_cell_heat;

    uint32_t first_slots[LW_REGIONS];
    uint32_t layers;
    uint32_t heads;
    uint32_t group;
    uint32_t head_size;
    uint32_t width;
    uint32_t sinks;
    uint32_t window;
    uint32_t cells;
    uint32_t greatest_quota;
    uint32_t horizon;
    uint32_t slides;
    uint32_t most_tiles;
    float query_scale;
    lw_query_gains gains;
    float score_cap;
    float heat_unit;
    uint32_t rope_step; /* 1 if each layer has its own RoPE, and 0 if all have the first */
} lw_gpu_shape;

typedef struct lw_gpu_rope {
    uint64_t increments[LW_MAX_PAIRS];
    float steadiness[LW_MAX_HEAD_WIDTH];
} lw_gpu_rope;

/* lw_stretch, with its slots counted from the start of its first tile. */
typedef struct lw_gpu_stretch {
    uint64_t shift;
    uint32_t tiles;
    uint32_t first_tile; /* in the region, which may be a ring */
    int32_t first;
    int32_t end;
    int32_t first_in_window; /* of a sliding layer, for the first token */
    uint32_t unused;
} lw_gpu_stretch;

/* lw_visible, as a note. */
typedef struct lw_gpu_visible {
    lw_gpu_stretch regions[LW_REGION_CELLS];
    uint64_t position;
    uint32_t first_slot;
    uint32_t block_tiles;
    uint32_t cells; /* in a layer that has gained none */
    uint32_t merged;
    uint32_t sampled_rows;
    uint32_t unused;
} lw_gpu_visible;

/* A head's tiles are dealt out to `splits` work groups, for each chunk of its rows. */
typedef struct lw_read_arguments {
    LW_ARRAY(const lw_gpu_visible) visible;
    LW_ARRAY(uint8_t) state;
    LW_ARRAY(const lw_gpu_rope) rope;
    LW_ARRAY(const float) q;
    LW_ARRAY(const float) k;
    LW_ARRAY(const float) v;
    LW_ARRAY(float) out;
    LW_ARRAY(lw_input_group) next; /* if not NULL, it gets the output too */
    LW_ARRAY(float) values;        /* [heads][rows][splits][width]: not yet divided by their total */
    LW_ARRAY(float) sums;          /* [heads][rows][splits][2]: a level, and the total of 2^(score - level) */
    LW_ARRAY(float) scores;        /* [heads][heat_rows][most_tiles][LW_BLOCK], for the heat */
    LW_ARRAY(uint32_t) refusal;    /* unless NULL, is raised to ~layer_name if the tokens cannot be taken */
    uint32_t end_of_arrays;
    uint32_t layer;
    lw_gpu_shape shape;
    uint32_t layer_name;
    uint32_t tokens;
    uint32_t q_stride; /* of `out` too: a multiple of 32 */
    uint32_t kv_stride;
    uint32_t splits;
    uint32_t chunk_rows;  /* 4, 8, 16 or 32 */
    uint32_t heat_rows;   /* the most that can be sampled */
    uint32_t scan_stores; /* the scan stores the tokens, in the work group that reads them */
} lw_read_arguments;

/* lw_cell. */
typedef struct lw_gpu_cell {
    float mass;
    float age;
    float heat;
    uint16_t scales[2];
} lw_gpu_cell;

/* Of one list of cells. */
typedef struct lw_list_summary {
    uint32_t first; /* its place among all the lists */
    uint32_t count;
    uint32_t merges;
    float key_variance;
    float mean_heat;
    float factors[LW_MAX_HEAD_WIDTH]; /* of the sketch's items */
} lw_list_summary;

/* Each head of each layer has a list, numbered through the layers. They lie as the arenas do, with a block's
 * room more for each. */
typedef struct lw_fold_arguments {
    LW_ARRAY(uint8_t) state;
    LW_ARRAY(const lw_gpu_rope) rope;
    LW_ARRAY(lw_list_summary) summaries;
    LW_ARRAY(lw_gpu_cell) cells;
    LW_ARRAY(int8_t) codes; /* [cell / 32][2 * width][cell % 32]: a key, then a value */
    LW_ARRAY(uint64_t) ranks;
    LW_ARRAY(uint32_t) homes;
    uint32_t end_of_arrays;
    uint32_t first_list;
    lw_gpu_shape shape;
    uint32_t groups_for_list; /* in the kernels that have several */
    uint32_t even_cells;      /* that are live in a layer that has gained none */
    uint32_t edge_slot;       /* of the oldest token in the window */
    uint32_t leaving;         /* tokens, from there on */
    uint32_t leaving_sinks;   /* the first of those, which make no cells */
    uint32_t edge_age;        /* at the end of the block */
    uint32_t merges;          /* the fold does */
    uint32_t unused;
} lw_fold_arguments;

/* Between a caller's array [heads][tokens][size], with any strides, and rows of floats. */
typedef struct lw_stage_arguments {
    LW_ARRAY(const uint32_t) places; /* a note: each row's token, or ~token for one that gets zeros */
    LW_ARRAY(void) array;
    LW_ARRAY(float) rows;
    uint32_t end_of_arrays;
    uint32_t type; /* LW_F32, LW_F16 or LW_BF16 */
    int64_t strides[3];
    uint32_t count;
    uint32_t heads;
    uint32_t size;
    uint32_t stride; /* of the rows */
} lw_stage_arguments;

/* Copies `count` records of `words` each, which are `strides` bytes apart in [outer][inner], to `out`. */
typedef struct lw_collect_arguments {
    LW_ARRAY(uint32_t) out;
    LW_ARRAY(uint8_t) records;
    uint32_t end_of_arrays;
    uint32_t words;
    uint64_t strides[2];
    uint32_t count;
    uint32_t inner;
} lw_collect_arguments;

#endif
