/* What -m names, as a path on this machine. */
#ifndef LW_CLI_DOWNLOAD_H
#define LW_CLI_DOWNLOAD_H

#include <longwave/text.h>

#include "hub/hub.h"
#include "options.h"

/* Whether the text is for the hub, going by its form alone. */
bool cli_is_hub_name(const char *text);

/* Fetches from the hub, with a progress bar in place of the callbacks. Release the path with free(). */
lw_status cli_download(char **path, const char *name, lw_hub_options options);

/* An existing path is given back as it is, and a hub name is fetched. Release the path with free(). */
lw_status cli_locate(char **path, const cli_settings *settings, lw_hub_parts parts);

/* Locates the model, and loads only its tokenizer. */
lw_status cli_load_tokenizer(lw_tokenizer **out, const cli_settings *settings);

/* For a model that has been loaded: a name that finds it from any folder and, if it is on the hub, its
 * commit, or else NULL. Free both. */
lw_status cli_pin_model(char **name, char **revision, const cli_settings *settings);

#endif
