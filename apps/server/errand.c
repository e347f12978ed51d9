#include "server/errand.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

lw_status server_errand_draw(server_errand *out, server_tenant tenant)
{
    *out = (server_errand){.created = time(NULL), .tenant = tenant};
    return getentropy(out->random, sizeof out->random) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "cannot draw random numbers: %s", strerror(errno));
}

lw_status server_errand_take(server_errand *out, server_said **tokens, char *body, size_t *length)
{
    if (*length >= sizeof *out) {
        memcpy(out, body + *length - sizeof *out, sizeof *out);
    }
    if (*length < sizeof *out || out->token_count > (*length - sizeof *out) / sizeof **tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a worker takes requests only from its governor");
    }
    *length -= sizeof *out + out->token_count * sizeof **tokens;
    *tokens = lw_alloc(out->token_count + 1, sizeof **tokens);
    if (!*tokens) {
        return LW_ERROR_MEMORY;
    }
    memcpy(*tokens, body + *length, out->token_count * sizeof **tokens);
    body[*length] = '\0';
    return LW_OK;
}
