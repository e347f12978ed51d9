/* One model's part of the cache, laid out as the Python client lays it out. docs/formats.md gives the layout.
 */
#ifndef LW_HUB_CACHE_H
#define LW_HUB_CACHE_H

#include <limits.h>

#include "hub/checksum.h"
#include "hub/name.h"

/* A release that changes what is in it takes another number, so that both can share a cache. */
#define LW_OWN_FOLDER ".longwave/v1"
#define LW_HEADS_FOLDER LW_OWN_FOLDER "/heads"
#define LW_SNAPSHOTS_FOLDER "snapshots"

enum {
    LW_MAX_EARLIER_COMMITS = 32
};

typedef struct lw_cache_path {
    char text[PATH_MAX];
} lw_cache_path;

typedef struct lw_cache {
    char *root;
    const char *revision; /* borrowed */
    char model[sizeof "models----" + 2 * (size_t)LW_NAME_PART_BYTES];
} lw_cache;

/* Only works out where things are. Both names have passed the checks in name.h. */
lw_status lw_cache_open(lw_cache *cache, const char *name, const char *revision);
void lw_cache_close(lw_cache *cache);

/* The model whose folder has this name, if that is of such a form. */
bool lw_cache_parse_folder(lw_name *out, const char *folder);

/* With no slash at the end, which would lead through a link. */
lw_cache_path lw_cache_folder(const lw_cache *cache);

/* Of a path FOLDER/COMMIT/FILE in a model's folder, gives the file: "" if there is none, and NULL if the path
 * is of another form. */
const char *lw_cache_split_path(lw_digest *commit, const char *path, const char *folder);

/* A path in the model's folder. There is room for a digest and a file name. */
lw_cache_path lw_cache_at(const lw_cache *cache, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
lw_cache_path lw_cache_file(const lw_cache *cache, const lw_digest *commit, const char *file);
lw_cache_path lw_cache_head(const lw_cache *cache, const lw_digest *commit, const char *file);

/* Makes every folder that is named before a slash. */
lw_status lw_cache_make_parents(lw_cache_path path);

/* Readers see the old file or the whole new one. */
lw_status lw_cache_replace(const lw_cache_path *path, const char *text);

/* A revision that is a commit is its own ref. */
bool lw_cache_read_ref(lw_digest *commit, const lw_cache *cache);
lw_status lw_cache_write_ref(const lw_cache *cache, const lw_digest *commit);

/* Returns their count. */
size_t lw_cache_read_earlier(lw_digest commits[LW_MAX_EARLIER_COMMITS], const lw_cache *cache);

/* A mark only saves a request, so a failure to write one is no error. */
void lw_cache_mark_absent(const lw_cache *cache, const lw_digest *commit, const char *file);
bool lw_cache_is_absent(const lw_cache *cache, const lw_digest *commit, const char *file);

/* Makes the folders that a download into `commit` needs. */
lw_status lw_cache_prepare(const lw_cache *cache, const lw_digest *commit);

/* Waits until nobody else is writing the blob. Closing the descriptor releases the lock. */
lw_status lw_cache_lock(int *descriptor, const lw_cache *cache, const lw_digest *etag,
                        const lw_report *report);

/* Makes the model's folder, and keeps it from being removed until the descriptor is closed. Any number of
 * downloads may hold it. */
lw_status lw_cache_hold(int *descriptor, const lw_cache *cache, const lw_report *report);

/* Keeps downloads out of the model's open folder until that is closed. False if one is under way. */
bool lw_cache_take_over(const lw_cache *cache, int folder);

/* Makes a blob appear in a snapshot. */
lw_status lw_cache_link(const lw_cache *cache, const lw_digest *commit, const char *file,
                        const lw_digest *etag);

/* Sets the message for a write that failed with the errno `error`, and returns the status. */
lw_status lw_cache_write_failure(const char *path, int error);

#endif
