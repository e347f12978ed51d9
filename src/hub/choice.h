/* Which of a repository's GGUF files a name means. docs/downloads.md has the rules. */
#ifndef LW_HUB_CHOICE_H
#define LW_HUB_CHOICE_H

#include <jansson.h>

#include "hub/name.h"

/* Whether the file is a GGUF model or the first part of one, and no companion of one. */
bool lw_choice_is_model(const char *path);

/* Whether any file in the listing is. */
bool lw_choice_has_models(json_t *listing);

/* Gives a key of the listing: the file, or the first of its parts. A failure says what there is instead. */
lw_status lw_choose(const char **out, json_t *listing, const lw_name *name);

#endif
