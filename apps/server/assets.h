/* The files of the chat page, which are built into the program. */
#ifndef LW_SERVER_ASSETS_H
#define LW_SERVER_ASSETS_H

#include <stddef.h>

typedef struct server_asset {
    const char *type; /* for Content-Type */
    const void *bytes;
    size_t length;
} server_asset;

/* `path` is "/" or "/NAME". NULL if there is no such file. */
const server_asset *server_find_asset(const char *path);

#endif
