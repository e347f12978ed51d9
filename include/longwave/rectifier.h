/* The packet rectifier repairs the rows that go into a transformer or one of its blocks. A packet is one
 * token's row. Damage is a value that is not finite, a row whose finite values are all LW_FAULT_MARKER, or a
 * value far outside its channel's calibrated range. Nothing else is changed, unless smoothing is on.
 *
 * The conventions are those of field.h, but a call needs up to 160 KB of stack. */
#ifndef LONGWAVE_RECTIFIER_H
#define LONGWAVE_RECTIFIER_H

#include <longwave/field.h>

#define LW_FAULT_MARKER (-99.0F)

enum {
    LW_RECTIFIER_MAX_SIZE = 32768 /* of a row, and of a grid */
};

typedef enum lw_float_type {
    LW_FLOAT32 = 0,
    LW_FLOAT16 = 1,
    LW_BFLOAT16 = 2
} lw_float_type;

/* [batch][length][width], with the last axis contiguous. */
typedef struct lw_packets {
    void *data;
    lw_float_type type;
    size_t batch;
    size_t length;
    size_t width;
    ptrdiff_t batch_stride; /* in values */
    ptrdiff_t row_stride;
} lw_packets;

typedef enum lw_fill {
    LW_FILL_ZEROS = 0,
    LW_FILL_SPLAT = 1 /* the Gaussian mean of the rows before, as repaired; zero if there are none */
} lw_fill;

/* Settings only: calls do not change it. */
typedef struct lw_rectifier {
    size_t size;

    /* [2][width] from lw_rectifier_calibrate(), or NULL. A value is damaged if it lies outside its channel's
     * range by more than `margin` times that range. A channel whose range is empty, or one value, is exempt.
     */
    const float *ranges;
    float margin;

    /* Embeddings, as one sequence, or NULL. A partly damaged row takes what it lacks from the one that, times
     * `vocabulary_scale`, has the least squared distance from its healthy values. */
    const lw_packets *vocabulary;
    float vocabulary_scale;

    lw_fill fill; /* for all other damage */
    float sigma;  /* of the splat, in tokens: above 0, and at most 64 */

    /* Smoothing changes every row, each on its own. The row, over its largest magnitude, is interpolated on
     * to a grid of at least its width, and gets back the change that these make there. */
    float viscosity; /* above 0 for a viscous step */
    float dt;
    bool flatten_skew;
    size_t grid_points;

    size_t threads;
} lw_rectifier;

#define LW_RECTIFIER_INIT                                                                                    \
    {                                                                                                        \
        sizeof(lw_rectifier), NULL, 4, NULL, 1, LW_FILL_ZEROS, 1, 0, 0.001F, false, LW_FIELD_POINTS, 0       \
    }

typedef struct lw_repairs {
    uint64_t rows;    /* that had damage */
    uint64_t values;  /* that were replaced */
    uint64_t matched; /* of those rows, the ones that took values from the vocabulary */
} lw_repairs;

/* Counts the rows that have damage, in one pass that writes nothing else. */
LW_API lw_status lw_rectifier_scan(size_t *damaged_rows, const lw_packets *packets,
                                   const lw_rectifier *rectifier);

/* Repairs the packets in place. Without smoothing it writes only to damaged values, so packets that have none
 * may be read-only. Each of these may be NULL:
 *
 * - `counts` is added to.
 * - `repaired` is [batch][length][width]. It becomes true where a value was replaced, and false elsewhere.
 * - `history` carries the splat's last rows to the next call, so that the result does not depend on how a
 *   sequence is cut. It is [batch][lw_rectifier_history_rows()][width + 1], and starts as zeros. */
LW_API lw_status lw_rectifier_apply(const lw_packets *packets, lw_repairs *counts, bool *repaired,
                                    float *history, const lw_rectifier *rectifier);

/* ceil(4 sigma) with LW_FILL_SPLAT, and otherwise 0. It also checks the settings. */
LW_API lw_status lw_rectifier_history_rows(size_t *rows, const lw_rectifier *rectifier);

/* Widens `ranges`, which is [2][width], to take in the packets' values, but for those that are not finite or
 * are in a marked row. Its first row has each channel's least, and starts as INFINITY. Its second has the
 * greatest, and starts as -INFINITY. */
LW_API lw_status lw_rectifier_calibrate(float *ranges, const lw_packets *packets);

#endif
