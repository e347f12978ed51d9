/* Who may use the server. A page on any site can make a browser send requests to loopback, directly or
 * through a name that the site points there, so listening on loopback is not enough. */
#ifndef LW_SERVER_GUARD_H
#define LW_SERVER_GUARD_H

#include "server/server.h"

/* These take the value of a header, which is NULL if the request has none. */

bool server_allows_host(const server_settings *settings, const server_listener *listener, const char *host);
bool server_is_own_origin(const char *origin, const char *host);
bool server_allows_origin(const server_settings *settings, const char *origin);

/* `index` gets the key's place in the settings, or 0 if they have none. */
bool server_allows_key(size_t *index, const server_settings *settings, const char *authorization);

#endif
