#include "model/load/row_table.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/convert.h"
#include "kernels/widen.h"

static void carve(lw_row_table *table, lw_carver *memory)
{
    size_t held = lw_is_quantised(table->type) ? lw_row_bytes(lw_held_as(table->type), table->columns) : 0;
    table->stored = lw_carve(memory, 1, lw_row_bytes(table->type, table->columns));
    table->widened = lw_carve(memory, 1, held);
    table->zeros = lw_carve(memory, 1, held);
    table->panel = lw_carve(memory, LW_PANEL, held);
    table->row = lw_carve(memory, lw_round_up(table->columns, LW_PANEL), sizeof(float));
}

size_t lw_row_table_bytes(lw_type type, size_t columns)
{
    lw_carver measure = {0};
    carve(&(lw_row_table){.type = type, .columns = columns}, &measure);
    return measure.used;
}

lw_status lw_row_table_open(lw_row_table *out, const char *path, uint64_t offset, lw_type type,
                            size_t columns)
{
    *out = (lw_row_table){.offset = offset, .type = type, .columns = columns};
    out->memory = lw_alloc(lw_row_table_bytes(type, columns), 1);
    if (!out->memory) {
        return LW_ERROR_MEMORY;
    }
    carve(out, &(lw_carver){.base = out->memory});
    return lw_file_open(&out->file, path);
}

void lw_row_table_close(lw_row_table *table)
{
    lw_file_close(table->file);
    free(table->memory);
    *table = (lw_row_table){0};
}

lw_status lw_row_table_read(const lw_row_table *table, lw_token token)
{
    size_t bytes = lw_row_bytes(table->type, table->columns);
    LW_TRY(lw_file_read(table->stored, table->file, table->offset + (uint64_t)token * bytes, bytes));
    if (!lw_is_quantised(table->type)) {
        lw_row_to_floats(table->row, table->stored, table->type, table->columns);
        return LW_OK;
    }
    lw_matrix matrix = {lw_held_as(table->type), 1, table->columns, table->panel};
    const uint8_t *rows[LW_PANEL] = {table->stored};
    if (matrix.type != table->type) {
        lw_widen_row(table->widened, table->stored, table->type, table->columns);
        rows[0] = table->widened;
    }
    for (size_t i = 1; i < LW_PANEL; i++) {
        rows[i] = table->zeros;
    }
    lw_matrix_set_panel(&matrix, 0, rows);
    lw_matrix_get_row(table->row, &matrix, 0);
    return LW_OK;
}
