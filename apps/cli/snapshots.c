#include "snapshots.h"

#include <string.h>

#include "load.h"

lw_status cli_snapshots_grow(cli_snapshots *snapshots, lw_stream *stream)
{
    LW_TRY(lw_snapshot_take(&snapshots->items[snapshots->count].copy, stream));
    snapshots->count++;
    return LW_OK;
}

void cli_snapshots_free(cli_snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++) {
        lw_snapshot_free(snapshots->items[i].copy);
    }
    *snapshots = (cli_snapshots){0};
}

uint64_t cli_snapshots_bytes(const cli_snapshots *snapshots)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshots->count; i++) {
        bytes += lw_snapshot_bytes(snapshots->items[i].copy);
    }
    return bytes;
}

/* The tokens that it spares a replay, times the chance of going back that far. So the snapshots thin out with
 * age, and the one after a book outlasts many short turns. */
static double worth(const cli_snapshots *snapshots, size_t index, uint64_t now)
{
    const cli_snapshot *item = &snapshots->items[index];
    double spared = (double)(item->tokens - (index > 0 ? item[-1].tokens : 0));
    double age = (double)(now - item->tokens + 1);
    return spared / (age * age);
}

static void give_one_up(cli_snapshots *snapshots, uint64_t now)
{
    size_t least = snapshots->keeps_first;
    for (size_t i = least + 1; i < snapshots->used; i++) {
        if (worth(snapshots, i, now) < worth(snapshots, least, now)) {
            least = i;
        }
    }
    cli_snapshot freed = snapshots->items[least];
    snapshots->used--;
    memmove(&snapshots->items[least], &snapshots->items[least + 1], (snapshots->used - least) * sizeof freed);
    snapshots->items[snapshots->used] = freed;
}

lw_status cli_snapshots_take(cli_snapshots *snapshots, lw_stream *stream, cli_place place)
{
    bool has_room = snapshots->count > (size_t)snapshots->keeps_first;
    if (!has_room || (snapshots->used > 0 && snapshots->items[snapshots->used - 1].place == place)) {
        return LW_OK;
    }
    uint64_t now = cli_stream_info(stream).tokens;
    if (snapshots->used == snapshots->count) {
        give_one_up(snapshots, now);
    }
    cli_snapshot *item = &snapshots->items[snapshots->used];
    LW_TRY(lw_snapshot_retake(item->copy, stream));
    item->place = place;
    item->tokens = now;
    snapshots->used++;
    return LW_OK;
}

lw_status cli_snapshots_restore(cli_place *place, cli_snapshots *snapshots, lw_stream *stream)
{
    while (snapshots->used > 0 && snapshots->items[snapshots->used - 1].place > *place) {
        snapshots->used--;
    }
    if (snapshots->used == 0) {
        *place = 0;
        lw_stream_reset(stream);
        return LW_OK;
    }
    const cli_snapshot *nearest = &snapshots->items[snapshots->used - 1];
    *place = nearest->place;
    return lw_snapshot_restore(stream, nearest->copy);
}
