/* Models by name, from the Hugging Face hub, kept in the cache that its Python client uses.
 * docs/downloads.md lists the environment variables that this reads. */
#ifndef LW_HUB_HUB_H
#define LW_HUB_HUB_H

#include <longwave/observer.h>

typedef enum lw_hub_parts {
    LW_HUB_TOKENIZER, /* the tokenizer and the configuration, without weights; of GGUF, the headers */
    LW_HUB_ALL
} lw_hub_parts;

typedef struct lw_hub_options {
    lw_hub_parts parts;
    const char *revision; /* a branch, a tag or a commit; NULL for main */
    bool refresh;         /* ask the hub for its newest commit, even if one is cached */
    /* Or NULL. It is also asked whether to stop while a transfer stalls, and while waiting to retry or for
     * another process. What has arrived is then kept. */
    const lw_observer *observer;
} lw_hub_options;

/* Whether the text has the form org/name, or org/name:TAG for a GGUF file, or is the address of a
 * page or a file on the hub. */
bool lw_hub_is_name(const char *text);

/* Gives the model's folder or GGUF file, to be released with free(), after downloading what the cache lacks.
 * If it lacks none, and `refresh` is not set, this makes no request and writes nothing.
 *
 * A cached commit stays the current one until a newer one has its weights too. So to look at a model before
 * fetching it, set `refresh` alike in both calls. NULL options mean all parts. */
lw_status lw_hub_fetch(char **path, const char *name, const lw_hub_options *options);

#endif
