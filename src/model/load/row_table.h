/* A table of embeddings that stays in its file. Gemma 4's has more weights than the rest of the model, and a
 * token needs one row of it. */
#ifndef LW_MODEL_LOAD_ROW_TABLE_H
#define LW_MODEL_LOAD_ROW_TABLE_H

#include <longwave/text.h>

#include "base/file.h"
#include "kernels/matrix.h"

/* All zeros if there is none. */
typedef struct lw_row_table {
    lw_file *file;
    uint64_t offset;
    lw_type type;
    size_t columns;

    uint8_t *memory;
    uint8_t *stored;
    uint8_t *widened;
    uint8_t *zeros;
    uint8_t *panel;
    float *row;
} lw_row_table;

/* Of working space. */
size_t lw_row_table_bytes(lw_type type, size_t columns);

/* Close it whether or not this succeeds. */
lw_status lw_row_table_open(lw_row_table *out, const char *path, uint64_t offset, lw_type type,
                            size_t columns);
void lw_row_table_close(lw_row_table *table);

/* Into `row`, which is padded with zeros to whole panels. One thread at a time may call it. */
lw_status lw_row_table_read(const lw_row_table *table, lw_token token);

#endif
