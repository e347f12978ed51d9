/* Parses tokenizer.json. Nearly all of that file is two tables, model.vocab and model.merges, of which a tree
 * would take seconds to build and ten times their room. So they are streamed into flat lists, and only the
 * rest becomes a tree. */
#ifndef LW_TOKENIZER_LOAD_JSON_TABLES_H
#define LW_TOKENIZER_LOAD_JSON_TABLES_H

#include "formats/json.h"
#include "tokenizer/vocabulary.h"

typedef struct lw_table_row {
    uint32_t offset; /* in `texts`; a NUL follows the text */
    uint32_t length;
    /* In the vocabulary, the id. In the merges, the length of the left half of a pair, whose halves are
     * joined, or LW_MERGE_LINE for a merge that the file gives as one string. */
    int32_t value;
} lw_table_row;

enum {
    LW_MERGE_LINE = -1
};

typedef struct lw_table {
    lw_table_row *rows;
    size_t count;
    size_t capacity;
} lw_table;

typedef struct lw_json_tables {
    lw_json root; /* with the two tables empty */
    lw_table vocab;
    lw_table merges;
    char *texts;
} lw_json_tables;

/* `path` must outlive the result, which is to be freed after a failure too. */
lw_status lw_json_tables_load(lw_json_tables *out, const char *path);
void lw_json_tables_free(lw_json_tables *tables);

static inline lw_string lw_table_text(const lw_json_tables *tables, const lw_table_row *row)
{
    return (lw_string){tables->texts + row->offset, row->length};
}

#endif
