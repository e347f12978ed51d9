/* Whether the server can take requests. */
#ifndef LW_SERVER_HEALTH_H
#define LW_SERVER_HEALTH_H

#include <jansson.h>

#include "server/server.h"

/* NULL for lack of memory. */
json_t *server_health(bool *is_well, server *service);

#endif
