#include "assets.h"

#include <string.h>

#include "page/files.h"

const server_asset *server_find_asset(const char *path)
{
    const char *wanted = strcmp(path, "/") == 0 ? "/index.html" : path;
    for (size_t i = 0; i < server_page_file_count; i++) {
        if (strcmp(server_page_files[i].path, wanted) == 0) {
            return &server_page_files[i].asset;
        }
    }
    return NULL;
}
