/* What the environment says, read as the hub's Python client reads it. An empty variable counts as unset. */
#ifndef LW_HUB_SETTINGS_H
#define LW_HUB_SETTINGS_H

#include <longwave/common.h>

/* The strings that these give are to be released with free(). */
lw_status lw_settings_cache(char **folder);
lw_status lw_settings_endpoint(char **url); /* with no slash at the end */
lw_status lw_settings_token(char **token);  /* NULL if there is none */

/* The name of the variable that forbids requests, or NULL. */
const char *lw_settings_offline(void);

/* Where the trusted certificates are, or NULL for the system's. */
const char *lw_settings_ca_file(void);
const char *lw_settings_ca_folder(void);

/* How long a server may stay silent. */
double lw_settings_stall_seconds(void);

#endif
