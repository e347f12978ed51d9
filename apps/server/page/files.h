/* The files of the chat page, which embed.cmake builds into the program. */
#ifndef LW_SERVER_PAGE_FILES_H
#define LW_SERVER_PAGE_FILES_H

#include <stddef.h>

typedef struct server_page_file {
    const char *path;
    const char *type; /* for Content-Type */
    const void *bytes;
    size_t length;
} server_page_file;

extern const server_page_file server_page_files[];
extern const size_t server_page_file_count;

#endif
