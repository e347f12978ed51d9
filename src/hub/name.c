#include "hub/name.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool is_word_character(char c)
{
    return c == '_' || (isascii(c) && isalnum(c));
}

static bool is_name_part(const char *text, size_t length)
{
    if (length == 0 || length > LW_NAME_PART_BYTES) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        bool joins = (text[i] == '-' || text[i] == '.') && i > 0 && i + 1 < length && text[i - 1] != text[i];
        if (!is_word_character(text[i]) && !joins) {
            return false;
        }
    }
    return true;
}

bool lw_name_parse(lw_name *out, const char *text)
{
    size_t length = strcspn(text, ":");
    size_t org = strcspn(text, "/:");
    if (org == length || !is_name_part(text, org) || !is_name_part(text + org + 1, length - org - 1)) {
        return false;
    }
    *out = (lw_name){.tag = text[length] ? text + length + 1 : NULL};
    memcpy(out->repository, text, length);
    return !out->tag || lw_name_is_path(out->tag);
}

bool lw_name_is_plain(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-+");
    return text[length] == '\0' && lw_name_is_path(text);
}

bool lw_name_is_path(const char *text)
{
    char before = '/';
    for (const char *at = text; *at; before = *at++) {
        if ((unsigned char)*at < ' ' || (before == '/' && (*at == '/' || *at == '.'))) {
            return false;
        }
    }
    return before != '/' && strlen(text) <= LW_FILE_NAME_BYTES;
}

lw_escaped lw_name_escape(const char *path, bool keep_slashes)
{
    assert(strlen(path) <= LW_FILE_NAME_BYTES);
    lw_escaped out = {0};
    size_t used = 0;
    for (; *path; path++) {
        if (is_word_character(*path) || strchr(keep_slashes ? "-./" : "-.", *path)) {
            out.text[used++] = *path;
        } else {
            used += (size_t)snprintf(out.text + used, sizeof "%FF", "%%%02X", (unsigned char)*path);
        }
    }
    return out;
}
