/* The model families that Longwave runs, and what files call their parts. */
#ifndef LW_MODEL_FAMILY_H
#define LW_MODEL_FAMILY_H

#include "model/checkpoint.h"

typedef enum lw_source {
    LW_SOURCE_FOLDER,
    LW_SOURCE_GGUF,
    LW_SOURCES
} lw_source;

/* A tensor of layer i is called <layer_prefix><i>.<role>, and any other just <role>. */
typedef struct lw_naming {
    const char *layer_prefix;
    const char *roles[LW_ROLES];
} lw_naming;

typedef struct lw_family {
    const char *names[LW_SOURCES]; /* model_type in config.json; general.architecture in GGUF */
    const char *model_class;       /* in config.json's "architectures" */
    const lw_naming *naming[LW_SOURCES];
    bool gguf_interleaves_pairs;
    lw_config defaults; /* what transformers takes for a key that config.json omits */
} lw_family;

/* Refuses an unknown family, in a message that begins with `file`. */
lw_status lw_family_find(const lw_family **out, lw_source source, const char *name, const char *file);

#endif
