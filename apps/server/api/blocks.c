#include "server/api/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "formats/json.h"

typedef struct block_feed {
    server_blocks *blocks;
    const server_block_writer *writer;
    void *user;
} block_feed;

static bool close_last(const block_feed *f)
{
    return f->blocks->count == 0 || !f->writer ||
           f->writer->close(f->user, &f->blocks->items[f->blocks->count - 1]);
}

static bool add(const block_feed *f, server_block_kind kind, json_t *name, lw_string more)
{
    server_blocks *blocks = f->blocks;
    if (more.length == 0 && !name) {
        return true;
    }
    if (name || blocks->count == 0 || blocks->items[blocks->count - 1].kind != kind) {
        if (!close_last(f) || LW_RESERVE(blocks->items, blocks->capacity, blocks->count + 1) != LW_OK) {
            return false;
        }
        blocks->items[blocks->count] = (server_block){kind, blocks->count, .name = json_incref(name)};
        blocks->count++;
        if (f->writer && !f->writer->open(f->user, &blocks->items[blocks->count - 1])) {
            return false;
        }
    }
    server_block *block = &blocks->items[blocks->count - 1];
    if (more.length == 0 || LW_RESERVE(block->text, block->capacity, block->length + more.length) != LW_OK) {
        return more.length == 0;
    }
    memcpy(block->text + block->length, more.text, more.length);
    block->length += more.length;
    return !f->writer || f->writer->add(f->user, block, more);
}

static void drop_last(server_blocks *blocks)
{
    server_block *block = &blocks->items[--blocks->count];
    json_decref(block->name);
    free(block->text);
}

static bool finish(const block_feed *f, const server_event *event)
{
    server_blocks *blocks = f->blocks;
    blocks->has_finished = true;
    blocks->has_calls = event->whole_calls > 0;
    blocks->finish = event->finish;
    blocks->stop = event->stop.length > 0 ? json_stringn(event->stop.text, event->stop.length) : NULL;
    bool has_worked = close_last(f) && (blocks->stop || event->stop.length == 0);
    size_t calls = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        calls += blocks->items[i].kind == SERVER_BLOCK_CALL;
    }
    if (calls > event->whole_calls) {
        drop_last(blocks);
    }
    return has_worked;
}

bool server_blocks_take(server_blocks *blocks, const server_event *event, const server_block_writer *writer,
                        void *user)
{
    const block_feed f = {blocks, writer, user};
    bool has_worked = add(&f, SERVER_BLOCK_REASONING, NULL, event->reasoning) &&
                      add(&f, SERVER_BLOCK_TEXT, NULL, event->text);
    for (size_t i = 0; i < json_array_size(event->calls) && has_worked; i++) {
        json_t *name = json_array_get(json_array_get(event->calls, i), 1);
        const json_t *more = json_array_get(json_array_get(event->calls, i), 2);
        has_worked = add(&f, SERVER_BLOCK_CALL, json_is_string(name) ? name : NULL,
                         (lw_string){json_string_value(more), json_string_length(more)});
    }
    return has_worked && (event->kind != SERVER_EVENT_FINISH || finish(&f, event));
}

void server_blocks_free(server_blocks *blocks)
{
    while (blocks->count > 0) {
        drop_last(blocks);
    }
    free(blocks->items);
    json_decref(blocks->stop);
}

json_t *server_block_text(const server_block *block)
{
    return json_stringn(block->length > 0 ? block->text : "", block->length);
}

json_t *server_block_arguments(const server_block *block)
{
    json_t *arguments = NULL;
    (void)lw_json_parse_value(&arguments, block->text, block->length, "a call's arguments", NULL);
    return arguments;
}

bool server_add_event(char **text, json_t *event)
{
    char *before =
        event ? lw_format("event: %s\ndata: ", json_string_value(json_object_get(event, "type"))) : NULL;
    char *line = server_print_json(before ? before : "", event, "\n\n");
    bool has_worked = before && line && lw_append(text, "%s", line) == LW_OK;
    free(line);
    free(before);
    return has_worked;
}
