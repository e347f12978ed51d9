/* The names of the splits of a model, the files that are each a part of it: STEM-00002-of-00003.EXTENSION. */
#ifndef LW_FORMATS_SPLITS_H
#define LW_FORMATS_SPLITS_H

#include "formats/folder.h"

enum {
    LW_MAX_SPLITS = 512 /* each stays open */
};

typedef struct lw_split {
    size_t stem_length;
    size_t number; /* from 1 to `count` */
    size_t count;
} lw_split;

/* Any other name is part 1 of 1, and its stem is all but the extension. The name may begin with folders. */
lw_split lw_split_of(const char *name);

/* The name of another part of the same whole, to be released with free(). NULL if memory runs out. */
char *lw_split_name(const char *name, size_t number);

/* Visits the names of all the parts, in order. */
lw_status lw_split_each(const char *name, lw_name_fn on_name, void *user);

#endif
