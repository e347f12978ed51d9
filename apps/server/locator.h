/* Encodes a text into a script, and finds which tokens its places fell on.
 *
 * An encoder normalises its input and holds some back, so offsets in the text say nothing about tokens. A
 * second encoder is therefore flushed at each place. Its tokens differ near the cuts, but spell as many
 * bytes.
 */
#ifndef LW_SERVER_LOCATOR_H
#define LW_SERVER_LOCATOR_H

#include <longwave/text.h>

#include "server/script.h"

typedef struct server_place {
    size_t bytes;    /* that the text before it spells */
    size_t tokens;   /* of that text, if it is cut at every place */
    size_t position; /* in the script, of the first token after it */
    size_t newlines; /* between the place and that token */
} server_place;

typedef struct server_locator {
    const lw_tokenizer *tokenizer;
    server_script *script;
    lw_encoder *whole;
    lw_encoder *cut;
    bool has_text;
    server_place here;
    server_place *places;
    size_t count;
    size_t capacity;
} server_locator;

/* The locator must not move afterwards. Close it whether or not this succeeds. */
lw_status server_locator_open(server_locator *out, const lw_tokenizer *tokenizer, server_script *script);
void server_locator_close(server_locator *locator);

lw_status server_locator_write(server_locator *locator, const char *text, size_t length, lw_span_kind kind);

/* Adds a place at the end of the text so far, and gives its index. */
lw_status server_locator_add(size_t *index, server_locator *locator);

/* Ends the text, and fills in the places' positions. A token that lies across a place counts as after it,
 * unless it ends a line first. */
lw_status server_locator_finish(server_locator *locator);

#endif
