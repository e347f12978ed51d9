#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "server/http/server.h"

static bool try_address(server_listener *listener, const struct addrinfo *address, bool shares)
{
    listener->descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int on = 1;
    return listener->descriptor >= 0 &&
           setsockopt(listener->descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           (!shares || setsockopt(listener->descriptor, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) == 0) &&
           bind(listener->descriptor, address->ai_addr, address->ai_addrlen) == 0;
}

static bool describe(server_listener *listener)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN + 16]; /* with an interface's name */
    char port[8];
    if (getsockname(listener->descriptor, (struct sockaddr *)&address, &length) != 0 ||
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return false;
    }
    listener->port = (uint16_t)strtoul(port, NULL, 10);
    bool is_six = address.ss_family == AF_INET6;
    listener->is_loopback = strcmp(host, "::1") == 0 || strncmp(host, "127.", strlen("127.")) == 0;
    (void)snprintf(listener->url, sizeof listener->url, "http://%s%s%s:%s", is_six ? "[" : "", host,
                   is_six ? "]" : "", port);
    return true;
}

lw_status server_listener_open(server_listener *out, const char *host, uint16_t port, bool shares)
{
    *out = (server_listener){.descriptor = -1, .host = host};
    char service[8];
    (void)snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (failure != 0) {
        return LW_FAIL(LW_ERROR_IO, "cannot listen on '%.200s': %s", host, gai_strerror(failure));
    }
    /* "localhost" may list ::1 first, but more clients try 127.0.0.1. */
    const struct addrinfo *chosen = addresses;
    while (chosen->ai_family != AF_INET && chosen->ai_next) {
        chosen = chosen->ai_next;
    }
    bool is_bound =
        try_address(out, chosen->ai_family == AF_INET ? chosen : addresses, shares) && describe(out);
    int error = errno;
    freeaddrinfo(addresses);
    return is_bound
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "cannot listen on %.200s, port %u: %s", host, port, strerror(error));
}

void server_listener_close(server_listener *listener)
{
    if (listener->descriptor >= 0) {
        close(listener->descriptor);
        listener->descriptor = -1;
    }
}
