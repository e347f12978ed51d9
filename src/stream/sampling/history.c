#include "stream/sampling/history.h"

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

/* Passes the first token from `next` on that has a count, and returns the one after it. */
static size_t pass_entry(lw_archive *archive, lw_history *history, size_t next)
{
    bool loading = lw_archive_is_loading(archive);
    size_t token = next;
    while (!loading && history->counts[token] == 0) {
        token++;
    }
    size_t count = loading ? 0 : history->counts[token];
    lw_archive_count(archive, &token, history->vocab - 1, "history");
    lw_archive_count(archive, &count, UINT16_MAX, "history");
    if (lw_archive_require(archive, token >= next && count > 0, "history") && loading) {
        history->counts[token] = (uint16_t)count;
    }
    return token + 1;
}

void lw_history_archive(lw_archive *archive, lw_history *history)
{
    LW_ARCHIVE_FIELD(archive, history->sampled);
    lw_archive_require(archive, history->sampled >= -1 && history->sampled < (int64_t)history->vocab,
                       "history");
    lw_archive_count(archive, &history->distinct, history->vocab, "history");
    for (size_t i = 0, next = 0; i < history->distinct && lw_archive_ok(archive); i++) {
        next = pass_entry(archive, history, next);
    }
}
