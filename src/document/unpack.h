/* Compressed files and zip archives, unpacked into private files. No name in them ever becomes a path. */
#ifndef LW_DOCUMENT_UNPACK_H
#define LW_DOCUMENT_UNPACK_H

#include <jansson.h>

#include "document/formats.h"

/* Close the store whether or not this succeeds. */
lw_status lw_decompress(lw_store *out, lw_conversion *c, lw_file_part file);

typedef enum lw_package_kind {
    LW_PACKAGE_DOCX,
    LW_PACKAGE_ODT,
    LW_PACKAGE_EPUB
} lw_package_kind;

/* A document that is a zip archive, without its pictures and fonts. */
struct lw_package {
    lw_package_kind kind;
    lw_store store;
    json_t *parts; /* by name: a start and a length */
};

/* Refuses any other archive. Close the package whether or not this succeeds. */
lw_status lw_package_open(lw_package *out, lw_conversion *c, lw_file_part file);
void lw_package_close(lw_package *package);

bool lw_package_find(lw_file_part *out, const lw_package *package, const char *name);

#endif
