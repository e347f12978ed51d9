/* A client that has left and one that has only closed its sending side look the same, until something is
 * sent: the first then answers with a reset. A stream of events sends all the time. Before there is a
 * response, we send what every response starts with, a byte at a time. The daemon cannot be told of that, so
 * the rest of such a response is written here too. */
#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/machine.h"
#include "server/http/exchange.h"

#define OPENING "HTTP/1.1 "

enum {
    KEEPALIVE_SECONDS = 10
};

static int descriptor_of(const server_exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The client may still leave later, so the bytes go after 0, 1, 3, 7 s and so on. TCP's own probes follow. */
static void probe(server_exchange *exchange)
{
    int descriptor = descriptor_of(exchange);
    size_t sent = exchange->bytes_ahead;
    if (sent < strlen(OPENING) && lw_seconds() >= exchange->next_probe &&
        send(descriptor, &OPENING[sent], 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1) {
        exchange->bytes_ahead++;
        exchange->next_probe = lw_seconds() + ldexp(1, (int)sent);
        (void)setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        (void)setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    }
}

bool server_client_has_left(server_exchange *exchange, bool is_responding)
{
    struct pollfd watch = {.fd = descriptor_of(exchange), .events = POLLRDHUP};
    if (poll(&watch, 1, 0) <= 0) {
        return false;
    }
    if (watch.revents != POLLRDHUP || exchange->settings->is_worker) { /* a governor closes only whole */
        return true;
    }
    if (!is_responding) {
        probe(exchange);
    }
    return false;
}

static bool send_all(const server_exchange *exchange, const char *bytes, size_t length)
{
    struct pollfd watch = {.fd = descriptor_of(exchange), .events = POLLOUT};
    while (length > 0 && poll(&watch, 1, 1000 * (int)exchange->settings->idle_seconds) != 0) {
        ssize_t sent = send(watch.fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0) {
            bytes += sent;
            length -= (size_t)sent;
        } else if (errno != EAGAIN && errno != EINTR) {
            break;
        }
    }
    return length == 0;
}

static enum MHD_Result print_header(void *out, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    (void)fprintf(out, "%s: %s\r\n", name, value);
    return MHD_YES;
}

static bool send_head(const server_exchange *exchange, unsigned status, struct MHD_Response *response,
                      uint64_t size)
{
    char date[64];
    (void)strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT",
                   gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    char *head = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&head, &length);
    if (!out) {
        return false;
    }
    (void)fprintf(out, OPENING "%u %s\r\nDate: %s\r\nConnection: close\r\n", status,
                  MHD_get_reason_phrase_for(status), date);
    (void)MHD_get_response_headers(response, print_header, out);
    if (size != MHD_SIZE_UNKNOWN) {
        (void)fprintf(out, "Content-Length: %zu\r\n", (size_t)size);
    }
    bool is_whole = fputs("\r\n", out) >= 0 && !ferror(out);
    is_whole = fclose(out) == 0 && is_whole;
    bool is_sent =
        is_whole && send_all(exchange, head + exchange->bytes_ahead, length - exchange->bytes_ahead);
    free(head);
    return is_sent;
}

void server_send_rest(server_exchange *exchange, unsigned status, struct MHD_Response *response,
                      uint64_t size, MHD_ContentReaderCallback read_body)
{
    char block[SERVER_BLOCK_BYTES];
    bool goes_on = send_head(exchange, status, response, size);
    for (uint64_t sent = 0; goes_on && sent < size;) {
        ssize_t bytes = read_body(exchange, sent, block, sizeof block);
        goes_on = bytes >= 0 && send_all(exchange, block, (size_t)bytes);
        sent += goes_on ? (uint64_t)bytes : 0;
    }
}
