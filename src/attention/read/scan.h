/* One pass of some queries over one head's keys and values.
 *
 * Each tile gives a softmax of its own, and these are joined in order under a running maximum. A tile's
 * result depends on nothing else, so one thread may take all the tiles or several may share them: the bits
 * are the same. */
#ifndef LW_ATTENTION_READ_SCAN_H
#define LW_ATTENTION_READ_SCAN_H

#include "attention/engine.h"
#include "attention/read/visible.h"

enum {
    LW_SCAN_ROWS = 24
};

/* A call of lw_wave_read(). */
typedef struct lw_reading {
    lw_wave_engine *engine;
    const lw_wave *wave;
    const lw_wave_tokens *tokens;
    lw_visible visible;
    lw_angles back;  /* undo the sinks' shift, if they have one */
    bool takes_back; /* the heat that these tokens gave. There is no output */
} lw_reading;

static inline size_t lw_reading_cells(const lw_reading *reading, size_t head)
{
    return reading->visible.epoch.cells > 0
               ? lw_live_cells(&reading->visible.epoch, lw_wave_ledger(reading->wave, head)->gained)
               : 0;
}

static inline size_t lw_reading_tiles(const lw_reading *reading, size_t head)
{
    return reading->visible.block_tiles + lw_ceil_div(lw_reading_cells(reading, head), LW_BLOCK);
}

typedef struct lw_scan {
    const lw_reading *reading;
    size_t head_index;
    lw_head head;
    size_t first_row;
    size_t rows;
    size_t tiles;
    bool shared; /* its tiles are read in any order, so each keeps its own result */

    /* [rows][width], rotated, in base-2 units: for the window, and for sinks that are moved. */
    float *queries[LW_REGION_CELLS];
    lw_short_row *short_queries; /* the window's, for the cells */
    float variance_terms[LW_SCAN_ROWS];

    float *tile_weights;     /* [tiles, or 1][rows][LW_BLOCK] */
    lw_tile_sums *tile_sums; /* [tiles, or 1][rows] */
    float *tile_values;      /* [tiles, or 1][rows][width] */

    lw_tile_sums sums[LW_SCAN_ROWS];
    float *values; /* [rows][width] */
} lw_scan;

/* Lays a scan out in scratch. Returns NULL if the carver only measures. */
lw_scan *lw_scan_carve(lw_carver *scratch, const lw_wave_shape *shape, bool shared);

void lw_scan_begin(lw_scan *scan, const lw_reading *reading, size_t head, size_t first_row, size_t rows);
void lw_scan_tile(lw_scan *scan, size_t tile);

/* Writes the output, and adds to the heat. */
void lw_scan_end(lw_scan *scan);

/* A row's query in the padded form, times all its factors and `unit`, but not yet rotated. */
void lw_take_query(float *out, const lw_reading *reading, size_t head, size_t row, float unit);

/* Where a row starts in the caller's q and out. */
static inline size_t lw_row_offset(const lw_reading *reading, size_t head, size_t row)
{
    const lw_wave_shape *shape = &reading->wave->shape;
    size_t query_head = head * shape->group + row % shape->group;
    return row / shape->group * reading->tokens->q_stride + query_head * shape->rope->head_size;
}

#endif
