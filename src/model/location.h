/* What a model's path points at, and what to say when it points at something else. */
#ifndef LW_MODEL_LOCATION_H
#define LW_MODEL_LOCATION_H

#include "model/family.h"

#define LW_CONFIG_NAME "config.json"

/* Succeeds for a folder with a config, and for a file that is meant to be GGUF. */
lw_status lw_locate_model(lw_source *out, const char *path);

/* Fails for a folder that `lacks` something, and names what it holds instead. */
lw_status lw_refuse_folder(const char *folder, const char *lacks);

#endif
