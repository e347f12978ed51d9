#include "hub/name.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

/* Moves past the prefix, if the text has it. */
static bool skip(const char **text, const char *prefix)
{
    bool is_there = strncasecmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

/* Appends the text up to any of `stops`, without its escapes, and moves past it. */
static bool take(char *out, size_t size, const char **text, const char *stops)
{
    size_t used = strlen(out);
    for (const char *at = *text; !strchr(stops, *at); *text = ++at) {
        char c = *at;
        if (c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (c == '\0' || used + 1 >= size) {
            return false;
        }
        out[used++] = c;
        out[used] = '\0';
    }
    return true;
}

static bool append(char *out, size_t size, const char *text)
{
    return take(out, size, &text, "");
}

bool lw_address_parse(lw_address *out, const char *text)
{
    *out = (lw_address){.revision = "main"};
    (void)(skip(&text, "https://") || skip(&text, "http://"));
    if (!skip(&text, "hf.co/") && !skip(&text, "huggingface.co/") && !skip(&text, "www.huggingface.co/")) {
        return false;
    }
    size_t size = sizeof out->name;
    if (!take(out->name, size, &text, "/?#") || !skip(&text, "/") || !append(out->name, size, "/") ||
        !take(out->name, size, &text, "/?#")) {
        return false;
    }
    if (!skip(&text, "/tree/") && !skip(&text, "/blob/") && !skip(&text, "/resolve/")) {
        (void)skip(&text, "/");
        return strchr("?#", *text) != NULL;
    }
    out->revision[0] = '\0';
    if (!take(out->revision, sizeof out->revision, &text, "/?#")) {
        return false;
    }
    /* Any other file, or a folder, stands for its repository. */
    size_t length = skip(&text, "/") ? strcspn(text, "?#") : 0;
    size_t extension = strlen(".gguf");
    bool is_gguf = length > extension && strncasecmp(text + length - extension, ".gguf", extension) == 0;
    return !is_gguf || (append(out->name, size, ":") && take(out->name, size, &text, "?#"));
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
