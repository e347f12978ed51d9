/* The names that a user or the hub may give, checked so that none can lead out of the cache. */
#ifndef LW_HUB_NAME_H
#define LW_HUB_NAME_H

#include <longwave/common.h>

enum {
    LW_NAME_PART_BYTES = 96, /* the hub's limit for each half of org/name */
    LW_FILE_NAME_BYTES = 240 /* with any folders before it; also of a tag or a revision */
};

typedef struct lw_name {
    char repository[2 * LW_NAME_PART_BYTES + 2];
    const char *tag; /* points into the text; NULL if there is none */
} lw_name;

/* Takes org/name and org/name:TAG. */
bool lw_name_parse(lw_name *out, const char *text);

/* What an address on the hub stands for. */
typedef struct lw_address {
    char name[2 * LW_NAME_PART_BYTES + LW_FILE_NAME_BYTES + 3]; /* for lw_name_parse() */
    char revision[LW_FILE_NAME_BYTES + 1];
} lw_address;

/* Takes [https://]hf.co/org/name[:TAG], the same at huggingface.co, and the addresses of a repository's
 * branches and GGUF files. Whatever the result, the revision is main unless the text has another. */
bool lw_address_parse(lw_address *out, const char *text);

/* Whether the text is safe as a file's name. */
bool lw_name_is_plain(const char *text);

/* Whether it is safe as a relative path, such as a file in a subfolder or the revision refs/pr/1. */
bool lw_name_is_path(const char *text);

typedef struct lw_escaped {
    char text[3 * LW_FILE_NAME_BYTES + 1];
} lw_escaped;

/* Such a path as part of a URL. */
lw_escaped lw_name_escape(const char *path, bool keep_slashes);

#endif
