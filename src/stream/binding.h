/* The sections that bind a state file to its model and its settings. */
#ifndef LW_STREAM_BINDING_H
#define LW_STREAM_BINDING_H

#include "archive/archive.h"
#include "stream/budget.h"

typedef struct lw_binding {
    lw_budget budget;
    uint64_t seed;
    uint64_t tape_limit; /* 0 for none */
} lw_binding;

/* Loading fills the binding in, which must start as zeros, and refuses another model's file. */
void lw_binding_archive(lw_archive *archive, lw_binding *binding, const lw_model *model);

/* Passes over them, in a file that is being loaded. */
void lw_binding_skip(lw_archive *archive);

#endif
