#include "last_reply.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    KEPT_BYTES = 1 << 20
};

lw_status cli_last_reply_open(cli_last_reply *last, lw_stream *stream)
{
    last->text = lw_alloc(KEPT_BYTES, 1);
    return last->text ? lw_snapshot_take(&last->snapshot, stream) : LW_ERROR_MEMORY;
}

void cli_last_reply_close(cli_last_reply *last)
{
    lw_snapshot_free(last->snapshot);
    free(last->text);
    *last = (cli_last_reply){0};
}

uint64_t cli_last_reply_bytes(const cli_last_reply *last)
{
    return lw_snapshot_bytes(last->snapshot) + KEPT_BYTES;
}

lw_status cli_last_reply_expect(cli_last_reply *last, lw_stream *stream, uint64_t turn)
{
    last->turn = turn;
    last->length = 0;
    return lw_snapshot_retake(last->snapshot, stream);
}

void cli_last_reply_add(cli_last_reply *last, const char *text, size_t length)
{
    last->ends_in_space = text[length - 1] == ' ';
    if (last->text && last->length + length <= KEPT_BYTES) {
        memcpy(last->text + last->length, text, length);
    }
    last->length += length;
}

lw_reply cli_last_reply_get(const cli_last_reply *last)
{
    return (lw_reply){last->length <= KEPT_BYTES ? last->text : NULL, last->length, last->ends_in_space};
}
