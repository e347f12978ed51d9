#include "server/guard.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <openssl/crypto.h>

static bool is_listed(server_names names, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < names.count; i++) {
        const char *item = names.items[i];
        /* An origin that was copied from a browser's address bar ends in a slash. */
        if (strcmp(item, "*") == 0 || (strncasecmp(item, name, length) == 0 && length > 0 &&
                                       (item[length] == '\0' || strcmp(item + length, "/") == 0))) {
            return true;
        }
    }
    return false;
}

/* No site can point an address anywhere, so a server that others can reach answers to all of them. */
static bool is_own_address(const server_listener *listener, const char *name)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, name, &four) == 1) {
        return !listener->is_loopback || ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    }
    return inet_pton(AF_INET6, name, &six) == 1 && (!listener->is_loopback || IN6_IS_ADDR_LOOPBACK(&six));
}

bool server_allows_host(const server_settings *settings, const server_listener *listener, const char *host)
{
    if (!host) {
        return true; /* so it is not a browser */
    }
    bool bracketed = host[0] == '[';
    char name[256];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
                   host + bracketed);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, listener->host) == 0 ||
           is_own_address(listener, name) || is_listed(settings->allowed_hosts, name) ||
           is_listed(settings->allowed_hosts, host);
}

bool server_is_own_origin(const char *origin, const char *host)
{
    if (!origin) {
        return true;
    }
    const char *rest = strstr(origin, "://");
    return host && rest && strcasecmp(rest + strlen("://"), host) == 0;
}

bool server_allows_origin(const server_settings *settings, const char *origin)
{
    return origin && is_listed(settings->allowed_origins, origin);
}

bool server_allows_key(size_t *index, const server_settings *settings, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    *index = 0;
    if (settings->api_keys.count == 0) {
        return true;
    }
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0) {
        return false;
    }
    const char *key = authorization + strlen(scheme);
    key += strspn(key, " ");
    bool is_known = false;
    for (size_t i = 0; i < settings->api_keys.count; i++) {
        const char *known = settings->api_keys.items[i];
        if (strlen(key) == strlen(known) && CRYPTO_memcmp(key, known, strlen(key)) == 0) {
            *index = i;
            is_known = true;
        }
    }
    return is_known;
}
