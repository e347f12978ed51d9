/* A reply as blocks, for the dialects that have it so: its reasoning, its text, and each of its calls. */
#ifndef LW_SERVER_BLOCKS_H
#define LW_SERVER_BLOCKS_H

#include "server/api/event.h"

typedef enum server_block_kind {
    SERVER_BLOCK_REASONING,
    SERVER_BLOCK_TEXT,
    SERVER_BLOCK_CALL
} server_block_kind;

typedef struct server_block {
    server_block_kind kind;
    size_t index;
    json_t *name; /* of a call, whose text is its arguments */
    char *text;
    size_t length;
    size_t capacity;
} server_block;

/* Start it zeroed. */
typedef struct server_blocks {
    server_block *items;
    size_t count;
    size_t capacity;

    /* From the FINISH. A call that was cut off is then no longer among the blocks. */
    bool has_finished;
    bool has_calls;
    lw_finish finish;
    json_t *stop; /* a string, or NULL */
} server_blocks;

/* What a stream says of a block. False for lack of memory. */
typedef struct server_block_writer {
    bool (*open)(void *user, const server_block *block);
    bool (*add)(void *user, const server_block *block, lw_string more);
    bool (*close)(void *user, const server_block *block);
} server_block_writer;

/* Takes a TEXT or a FINISH. The writer may be NULL. False for lack of memory. */
bool server_blocks_take(server_blocks *blocks, const server_event *event, const server_block_writer *writer,
                        void *user);
void server_blocks_free(server_blocks *blocks);

static inline bool server_blocks_are_cut(const server_blocks *blocks)
{
    return blocks->finish == LW_FINISH_LENGTH || blocks->finish == LW_FINISH_LOOP;
}

/* Each is NULL for lack of memory. The second is for a whole call. */
json_t *server_block_text(const server_block *block);
json_t *server_block_arguments(const server_block *block);

/* Adds a server-sent event to a string, which may be NULL. It takes over the object, whose `type` names it.
 */
bool server_add_event(char **text, json_t *event);

#endif
