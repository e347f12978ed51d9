/* Who may use the server. A page on any site can make a browser send requests to loopback, directly or
 * through a name that the site points there, so listening on loopback is not enough. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <openssl/crypto.h>

#include "base/numbers.h"
#include "server/http/exchange.h"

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

static bool ends_with(const char *name, const char *end)
{
    return strlen(name) > strlen(end) && strcasecmp(name + strlen(name) - strlen(end), end) == 0;
}

/* Nobody can register these, and Docker's name for its host is among them. */
static bool is_private_name(const char *name)
{
    return strcasecmp(name, "localhost") == 0 || ends_with(name, ".localhost") ||
           ends_with(name, ".internal");
}

typedef struct host_name {
    char text[256];
} host_name;

static host_name without_port(const char *host)
{
    bool bracketed = host[0] == '[';
    host_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
                   host + bracketed);
    return name;
}

/* An app's own window, or a page that this machine serves. No site can claim such an origin. */
static bool is_local_origin(const char *origin)
{
    static const char *const schemes[] = {"app://", "tauri://", "vscode-webview://", "vscode-file://",
                                          "file://"};
    static const char *const hosts[] = {"localhost", "127.0.0.1", "::1", "tauri.localhost"};

    bool is_local = false;
    for (size_t i = 0; i < LW_COUNT(schemes); i++) {
        is_local = is_local || strncasecmp(origin, schemes[i], strlen(schemes[i])) == 0;
    }
    bool is_web = strncasecmp(origin, "http://", strlen("http://")) == 0 ||
                  strncasecmp(origin, "https://", strlen("https://")) == 0;
    for (size_t i = 0; is_web && i < LW_COUNT(hosts); i++) {
        is_local =
            is_local || strcasecmp(without_port(strstr(origin, "://") + strlen("://")).text, hosts[i]) == 0;
    }
    return is_local;
}

static bool allows_host(const server_settings *settings, const server_listener *listener, const char *host)
{
    if (!host) {
        return true; /* so it is not a browser */
    }
    const host_name bare = without_port(host);
    const char *name = bare.text;
    return is_private_name(name) || strcasecmp(name, listener->host) == 0 || is_own_address(listener, name) ||
           is_listed(settings->allowed_hosts, name) || is_listed(settings->allowed_hosts, host);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *rest = strstr(origin, "://");
    return host && rest && strcasecmp(rest + strlen("://"), host) == 0;
}

void server_check_sender(server_exchange *exchange)
{
    const server_settings *settings = exchange->settings;
    const char *host = server_header(exchange, "Host");
    const char *origin = server_header(exchange, "Origin");
    if (!allows_host(settings, exchange->server->listener, host)) {
        server_refuse(exchange, MHD_HTTP_FORBIDDEN, "host_not_allowed",
                      "the server does not answer to the name '%.200s'; start it with --allow-host to let it",
                      host);
    } else if (origin && (is_listed(settings->allowed_origins, origin) ||
                          (is_local_origin(origin) && !is_own_origin(origin, host)))) {
        exchange->foreign_origin = origin;
    } else if (origin && !is_own_origin(origin, host)) {
        server_refuse(exchange, MHD_HTTP_FORBIDDEN, "origin_not_allowed",
                      "pages of '%.200s' may not use the server; start it with --allow-origin to let them",
                      origin);
    }
}

void server_check_key(server_exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    server_names keys = exchange->settings->api_keys;
    const char *header = server_header(exchange, "Authorization");
    const char *key =
        header && strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme) : NULL;
    key = key ? key + strspn(key, " ") : server_header(exchange, "X-Api-Key");
    bool is_known = keys.count == 0;
    for (size_t i = 0; key && i < keys.count; i++) {
        if (strlen(key) == strlen(keys.items[i]) && CRYPTO_memcmp(key, keys.items[i], strlen(key)) == 0) {
            exchange->submission.tenant = exchange->server->tenants[i];
            is_known = true;
        }
    }
    if (!is_known) {
        server_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "invalid_api_key",
                      "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'");
    }
}
