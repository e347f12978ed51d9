#include "tokenizer/load/json_tables.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "formats/stand_in.h"

typedef enum scan_end {
    SCAN_DONE,
    SCAN_STOPPED, /* by a callback, or at what is not JSON */
    SCAN_NO_MEMORY
} scan_end;

/* yajl never checks what its allocator returns. So ours jumps out if it fails, and we free yajl's blocks. */
typedef struct heap {
    void *blocks[16]; /* a parser has 7 at most */
    jmp_buf way_out;
} heap;

static void **slot_of(heap *own, const void *block)
{
    for (size_t i = 0; i < LW_COUNT(own->blocks); i++) {
        if (own->blocks[i] == block) {
            return &own->blocks[i];
        }
    }
    longjmp(own->way_out, 1);
}

static void *resize(void *user, void *block, size_t bytes)
{
    heap *own = user;
    void **slot = slot_of(own, block);
    void *resized = lw_resize(block, bytes, 1);
    if (!resized) {
        longjmp(own->way_out, 1);
    }
    return *slot = resized;
}

static void *allocate(void *user, size_t bytes)
{
    return resize(user, NULL, bytes);
}

static void release(void *user, void *block)
{
    *slot_of(user, block) = NULL;
    free(block);
}

static scan_end parse(heap *own, yajl_handle *parser, const yajl_callbacks *callbacks, void *user,
                      const char *text, size_t length)
{
    if (setjmp(own->way_out) != 0) {
        return SCAN_NO_MEMORY;
    }
    *parser = yajl_alloc(callbacks, &(yajl_alloc_funcs){allocate, resize, release, own}, user);
    bool is_done = yajl_parse(*parser, (const unsigned char *)text, length) == yajl_status_ok &&
                   yajl_complete_parse(*parser) == yajl_status_ok;
    return is_done ? SCAN_DONE : SCAN_STOPPED;
}

/* Parses a whole text. `*parser` is set for the callbacks, and is gone afterwards. No message is set. */
static scan_end scan_text(yajl_handle *parser, const yajl_callbacks *callbacks, void *user, const char *text,
                          size_t length)
{
    heap own = {0};
    scan_end end = parse(&own, parser, callbacks, user, text, length);
    for (size_t i = 0; i < LW_COUNT(own.blocks); i++) {
        free(own.blocks[i]);
    }
    return end;
}

enum {
    MAX_FILE_BYTES = 128 << 20,
    /* How many objects and lists are open around a key of each. */
    ROOT_DEPTH = 1,
    MODEL_DEPTH = 2,
    TABLE_DEPTH = 3
};

typedef enum key {
    KEY_OTHER,
    KEY_VOCAB,
    KEY_MERGES
} key;

typedef struct scanner {
    lw_json_tables *out;
    const char *path;
    yajl_handle parser;
    lw_status status; /* why a callback stopped the parser */

    size_t depth;
    bool in_model;
    key key;         /* the model's latest */
    lw_table *table; /* the one that is open, or NULL */
    size_t halves;   /* of the pair that is open */
    size_t pool_used;

    /* The text outside the tables is moved together, behind the parser. */
    char *text;
    size_t kept;
    size_t skipped; /* the offset up to which it has been kept or skipped */
} scanner;

/* What a callback returns. */
static int go_on(scanner *self, lw_status status)
{
    self->status = status;
    return status == LW_OK;
}

static lw_status misplaced(const scanner *self)
{
    if (self->table == &self->out->merges) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: a merge is neither a string nor a pair of strings", self->path);
    }
    const char *name = self->out->texts + self->table->rows[self->table->count - 1].offset;
    return LW_FAIL(LW_ERROR_FORMAT, "%s: the id of \"%.60s\" is not an integer from 0 to %d", self->path,
                   name, LW_MAX_TOKENS - 1);
}

/* `texts` is as large as the file, where each text took at least two quotes more. */
static void extend_row(scanner *self, const unsigned char *text, size_t length)
{
    memcpy(self->out->texts + self->pool_used - 1, text, length);
    self->pool_used += length;
    self->table->rows[self->table->count - 1].length += (uint32_t)length;
}

static lw_status add_row(scanner *self, const unsigned char *text, size_t length)
{
    lw_table *table = self->table;
    if (table->count == LW_MAX_MERGES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %d tokens or merges", self->path, LW_MAX_MERGES);
    }
    LW_TRY(LW_RESERVE(table->rows, table->capacity, table->count + 1));
    table->rows[table->count++] = (lw_table_row){(uint32_t)self->pool_used++, 0, LW_MERGE_LINE};
    extend_row(self, text, length);
    return LW_OK;
}

static int on_other(void *user)
{
    scanner *self = user;
    return !self->table || go_on(self, misplaced(self));
}

static int on_boolean(void *user, int value)
{
    (void)value;
    return on_other(user);
}

static int on_number(void *user, const char *digits, size_t length)
{
    scanner *self = user;
    if (self->table != &self->out->vocab) {
        return on_other(self);
    }
    int32_t id = 0;
    for (size_t i = 0; i < length; i++) {
        id = 10 * id + (digits[i] - '0');
        if (digits[i] < '0' || digits[i] > '9' || id >= LW_MAX_TOKENS) {
            return on_other(self);
        }
    }
    self->table->rows[self->table->count - 1].value = id;
    return true;
}

static int on_string(void *user, const unsigned char *text, size_t length)
{
    scanner *self = user;
    if (self->table != &self->out->merges) {
        return on_other(self);
    }
    if (self->depth == TABLE_DEPTH || self->halves++ == 0) {
        return go_on(self, add_row(self, text, length));
    }
    lw_table_row *row = &self->table->rows[self->table->count - 1];
    row->value = (int32_t)row->length;
    extend_row(self, text, length);
    return true;
}

static bool is(const unsigned char *text, size_t length, const char *name)
{
    return length == strlen(name) && memcmp(text, name, length) == 0;
}

static int on_key(void *user, const unsigned char *text, size_t length)
{
    scanner *self = user;
    if (self->table) {
        return go_on(self, add_row(self, text, length));
    }
    self->key = KEY_OTHER;
    if (self->depth == ROOT_DEPTH) {
        self->in_model = is(text, length, "model");
    } else if (self->depth == MODEL_DEPTH && self->in_model && is(text, length, "vocab")) {
        self->key = KEY_VOCAB;
    } else if (self->depth == MODEL_DEPTH && self->in_model && is(text, length, "merges")) {
        self->key = KEY_MERGES;
    }
    return true;
}

static void keep_up_to(scanner *self, size_t offset)
{
    memmove(self->text + self->kept, self->text + self->skipped, offset - self->skipped);
    self->kept += offset - self->skipped;
}

/* `wanted` is the key whose table has this kind of brackets. */
static int open_brackets(scanner *self, key wanted, lw_table *table)
{
    if (++self->depth > LW_JSON_MAX_DEPTH) {
        return false;
    }
    if (self->table) {
        self->halves = 0;
        return (self->table == table && wanted == KEY_MERGES && self->depth == TABLE_DEPTH + 1) ||
               on_other(self);
    }
    if (self->depth == TABLE_DEPTH && self->key == wanted) {
        self->table = table;
        keep_up_to(self, yajl_get_bytes_consumed(self->parser));
    }
    return true;
}

static int on_object(void *user)
{
    scanner *self = user;
    return open_brackets(self, KEY_VOCAB, &self->out->vocab);
}

static int on_list(void *user)
{
    scanner *self = user;
    return open_brackets(self, KEY_MERGES, &self->out->merges);
}

static int on_close(void *user)
{
    scanner *self = user;
    if (self->depth-- > TABLE_DEPTH) {
        return self->halves == 2 || on_other(self);
    }
    if (self->table) {
        self->table = NULL;
        self->skipped = yajl_get_bytes_consumed(self->parser) - 1;
    }
    return true;
}

/* For a file that is not JSON, the other parser has the messages. */
static lw_status explain(const scanner *self)
{
    LW_TRY(self->status);
    LW_TRY(lw_json_load(&self->out->root, self->path, MAX_FILE_BYTES));
    return LW_FAIL(LW_ERROR_FORMAT, "%s: not valid JSON", self->path);
}

static lw_status scan(scanner *self, size_t length)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_other,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_list,
        .yajl_end_array = on_close,
    };
    self->out->texts = lw_alloc(length + 1, 1);
    scan_end end =
        self->out->texts ? scan_text(&self->parser, &callbacks, self, self->text, length) : SCAN_NO_MEMORY;
    if (end == SCAN_NO_MEMORY) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to parse it", self->path);
    }
    if (end == SCAN_STOPPED) {
        return explain(self);
    }
    keep_up_to(self, length);
    self->text[self->kept] = '\0';
    return lw_json_parse(&self->out->root, self->text, self->kept, self->path);
}

lw_status lw_json_tables_load(lw_json_tables *out, const char *path)
{
    *out = (lw_json_tables){0};
    scanner self = {.out = out, .path = path};
    size_t length = 0;
    LW_TRY(lw_read_genuine(&self.text, &length, path, MAX_FILE_BYTES));
    memset(self.text, ' ', lw_utf8_mark_bytes(self.text));
    lw_status status = scan(&self, length);
    free(self.text);
    return status;
}

void lw_json_tables_free(lw_json_tables *tables)
{
    lw_json_free(&tables->root);
    free(tables->vocab.rows);
    free(tables->merges.rows);
    free(tables->texts);
}
