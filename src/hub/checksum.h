/* The hub names a file by its digest: SHA-256 for a large (LFS) file, and git's blob SHA-1 for any other. */
#ifndef LW_HUB_CHECKSUM_H
#define LW_HUB_CHECKSUM_H

#include "hub/report.h"

/* Lower-case hexadecimal: a file's etag, or a commit. */
typedef struct lw_digest {
    char hex[64 + 1];
} lw_digest;

/* Takes 40 or 64 digits and nothing else, so that the result is safe as a file name. */
bool lw_digest_parse(lw_digest *out, const char *text);

/* Whether the file has that digest. Its length tells which kind it is. */
lw_status lw_checksum_matches(bool *matches, const char *path, const lw_digest *expected,
                              const lw_report *report);

#endif
