/* Whose a request is. Each API key is a tenant, and the prefix cache shares nothing between two. */
#ifndef LW_SERVER_TENANT_H
#define LW_SERVER_TENANT_H

#include "server/settings.h"

typedef enum server_tenancy {
    SERVER_NO_KEY,
    SERVER_ONLY_KEY, /* it also finds the states that a folder has from a server with no key */
    SERVER_ONE_OF_KEYS
} server_tenancy;

/* All zeros is everyone, on a server with no key. */
typedef struct server_tenant {
    uint64_t tenancy;
    uint64_t secret[4]; /* which the names of its states are made with */
} server_tenant;

/* One for each of the settings' keys, to be released with free() whether or not this succeeds. The cache's
 * folder, if there is one, must exist. */
lw_status server_tenants_create(server_tenant **out, const server_settings *settings);

#endif
