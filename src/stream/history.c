#include "stream/history.h"

#include <string.h>

void lw_history_clear(lw_history *history)
{
    if (history->distinct > 0) {
        memset(history->counts, 0, history->vocab * sizeof *history->counts);
    }
    history->distinct = 0;
    history->sampled = -1;
}

void lw_history_copy(lw_history *to, const lw_history *from)
{
    memcpy(to->counts, from->counts, from->vocab * sizeof *from->counts);
    to->distinct = from->distinct;
    to->sampled = from->sampled;
}

void lw_history_follow(lw_history *history, const lw_token *tokens, size_t count)
{
    if (count != 1 || tokens[0] != history->sampled) {
        lw_history_clear(history);
        return;
    }
    uint16_t *seen = &history->counts[tokens[0]];
    history->distinct += *seen == 0;
    *seen = (uint16_t)(*seen + (*seen < UINT16_MAX));
    history->sampled = -1;
}
