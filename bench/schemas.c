/* Answers a line for each line of its input, by the matcher that holds replies to a schema:
 *
 *     schema JSON    "ok", or why it is refused
 *     value JSON     1 if a model could write these very bytes as its whole reply, or else 0
 *     draw SEED      a value written at random, a byte at a time; or "stuck", or "endless"
 *
 * bench/maskbench.py and the tests use it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "grammar/reply.h"

enum {
    LONGEST_DRAW = 1 << 15
};

static bool add(lw_reply_reader *reader, char byte)
{
    lw_string bytes = {&byte, 1};
    return lw_reply_allows(reader, bytes, false) && lw_reply_add(reader, bytes, false) == LW_OK;
}

static const char *judge(lw_reply_reader *reader, const char *text)
{
    while (*text && add(reader, *text)) {
        text++;
    }
    return !*text && lw_reply_may_end(reader) ? "1" : "0";
}

/* Bytes that close something are tried first ever more often, so that a value ends. */
static bool add_any(lw_reply_reader *reader, uint64_t *random)
{
    static const char closers[] = "\"]},";
    for (size_t i = 0; closers[i]; i++) {
        if (lw_random_next(random) % 1000 < 100 + reader->text.length && add(reader, closers[i])) {
            return true;
        }
    }
    size_t start = lw_random_next(random);
    size_t step = lw_random_next(random) | 1;
    for (size_t i = 0; i < 256; i++) {
        char byte = (char)(start + i * step);
        if (byte != '\n' && add(reader, byte)) {
            return true;
        }
    }
    return false;
}

static const char *draw(lw_reply_reader *reader, uint64_t random)
{
    while (reader->text.length < LONGEST_DRAW) {
        bool may_end = lw_reply_may_end(reader);
        if ((may_end && lw_random_next(&random) % 3 == 0) || !add_any(reader, &random)) {
            return may_end ? reader->text.text : "stuck";
        }
    }
    return "endless";
}

int main(void)
{
    lw_schema *schema = NULL;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *rest = line + strcspn(line, " ");
        rest += *rest != '\0';
        if (line[0] == 's') {
            lw_schema_free(schema);
            puts(lw_schema_create(&schema, rest, strlen(rest)) == LW_OK ? "ok" : lw_last_error());
        } else {
            lw_reply_reader reader = {0};
            bool is_open = schema && lw_reply_open(&reader, &(lw_reply_form){.schema = schema}) == LW_OK;
            const char *answer =
                is_open && line[0] == 'd' ? draw(&reader, strtoull(rest, NULL, 10)) : "no schema";
            puts(is_open && line[0] == 'v' ? judge(&reader, rest) : answer);
            lw_reply_close(&reader);
        }
        (void)fflush(stdout);
    }
    free(line);
    lw_schema_free(schema);
    return 0;
}
