/* A state file as a run of sections, which docs/formats.md describes. It is read or written in order, in
 * fixed memory, and no byte is handed over before its checksum has held.
 *
 * The same calls save and load: each takes the address of a field, which it only reads when saving. So one
 * function states each part of the format, and nothing is saved that would be refused when loaded.
 *
 * The first failure sticks, with its message. Later calls do nothing, so a field may keep its old value. */
#ifndef LW_ARCHIVE_ARCHIVE_H
#define LW_ARCHIVE_ARCHIVE_H

#include <longwave/common.h>

enum {
    LW_ARCHIVE_VERSION = 3,
    LW_FIRST_VERSION_IN_LINE = 3, /* before it, passages had a place of their own in each layer */
    LW_ARCHIVE_CHUNK_BYTES = 1 << 16
};

typedef struct lw_archive lw_archive;

/* Whether it is a regular file that starts as a state file does. */
bool lw_is_archive(const char *path);

/* To load, and to save. `path` must outlive the archive, and `on_progress` may be NULL. */
lw_status lw_archive_open(lw_archive **out, const char *path, lw_progress_fn on_progress, void *user);
lw_status lw_archive_create(lw_archive **out, const char *path, lw_progress_fn on_progress, void *user);

/* Checks the sections that are left, or puts the new file in its place; frees the archive, and returns its
 * status. */
lw_status lw_archive_close(lw_archive *archive);

bool lw_archive_is_loading(const lw_archive *archive);
bool lw_archive_ok(const lw_archive *archive);
uint64_t lw_archive_version(const lw_archive *archive);
const char *lw_archive_path(const lw_archive *archive);

/* Whether a file that is being loaded is large enough to hold so many items. */
bool lw_archive_may_hold(const lw_archive *archive, uint64_t count, size_t item_bytes);

/* Makes another call's failure the archive's. Call it only while that is ok. Returns whether it still is. */
bool lw_archive_check(lw_archive *archive, lw_status status);

/* Fails unless `holds`. `what` completes "impossible ...". Returns whether the archive is still ok. */
bool lw_archive_require(lw_archive *archive, bool holds, const char *what);

/* Ends a section and begins the next, whose tag has 4 letters. Loading passes over what a later release has
 * added to the end of a section, or between sections. */
void lw_archive_section(lw_archive *archive, const char *tag);

void lw_archive_bytes(lw_archive *archive, void *data, size_t bytes);

/* For integers of a fixed width, f16 and f32. */
#define LW_ARCHIVE_FIELD(archive, field) lw_archive_bytes((archive), &(field), sizeof(field))

/* These check what they pass, and return whether the archive is still ok. */

/* In 32 bits. A count that is too large is never stored. */
bool lw_archive_count(lw_archive *archive, size_t *count, size_t most, const char *what);
bool lw_archive_flag(lw_archive *archive, bool *flag, const char *what);
bool lw_archive_floats(lw_archive *archive, float *values, size_t count, float least, float most,
                       const char *what);

/* Its length, and its bytes. `room` counts the NUL. */
bool lw_archive_string(lw_archive *archive, char *text, size_t room, const char *what);

#endif
