/* The table that embed.cmake writes. */
#ifndef LW_SERVER_PAGE_FILES_H
#define LW_SERVER_PAGE_FILES_H

#include "assets.h"

typedef struct server_page_file {
    const char *path;
    server_asset asset;
} server_page_file;

extern const server_page_file server_page_files[];
extern const size_t server_page_file_count;

#endif
