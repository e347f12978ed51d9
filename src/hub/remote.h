/* One model on the hub: what its answers mean, and when to ask again. */
#ifndef LW_HUB_REMOTE_H
#define LW_HUB_REMOTE_H

#include "hub/checksum.h"
#include "hub/http.h"

typedef struct lw_remote {
    const char *name;
    const char *revision; /* as the user gave it */
    const lw_hub_options *options;
    lw_http *http;
    bool unavailable; /* the latest failure was the network's or the server's, and no refusal */
    bool proxy_refused;
    bool token_refused; /* and so is no longer sent */
} lw_remote;

typedef struct lw_remote_file {
    const char *name;
    bool exists;
    bool surely_absent; /* the hub itself said so; a mirror's plain 404 may only mean that it has no copy */
    lw_digest commit;
    lw_digest etag;
    uint64_t size;
} lw_remote_file;

/* Where a file's bytes go. */
typedef struct lw_remote_sink {
    lw_status (*write)(void *user, uint64_t offset, const void *data, size_t bytes);
    void *user;
} lw_remote_sink;

/* `revision` is a branch or a commit. That the model has no such file is not a failure. */
lw_status lw_remote_describe(lw_remote_file *out, lw_remote *remote, const char *revision, const char *file);

/* Delivers the bytes from `report->done` to the end, and counts them there. Some may come more than once. */
lw_status lw_remote_read(const lw_remote_sink *sink, lw_remote *remote, const lw_remote_file *file,
                         lw_report *report);

/* An answer that is held in memory. Set only `limit`. Release `bytes` with free(), also after a failure. */
typedef struct lw_remote_text {
    size_t limit;
    char *bytes; /* a NUL follows them */
    size_t length;
    size_t capacity;
} lw_remote_text;

/* The JSON in which the hub sums up the revision: its commit, its files and more. */
lw_status lw_remote_read_summary(lw_remote_text *out, lw_remote *remote);

#endif
