#include "jinja/text.h"

#include <inttypes.h>
#include <utf8proc.h>

#include "base/numbers.h"

enum {
    LONGEST_CHARACTER = 4,
    SHORTEST_PART = 256 /* of a rope; a copy of less takes no more room */
};

jinja_piece jinja_piece_at(jinja_text text, size_t at)
{
    jinja_piece piece = {text.bytes + at, text.length - at, JINJA_OWN};
    if (text.run_count == 0) {
        return piece;
    }
    size_t low = 0;
    for (size_t high = text.run_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (text.runs[middle].end > text.offset + at) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    piece.length = lw_min(piece.length, text.runs[low].end - text.offset - at);
    piece.origin = text.runs[low].origin;
    return piece;
}

size_t jinja_origin(jinja_text text)
{
    jinja_piece piece = {NULL, 0, JINJA_OWN};
    for (size_t at = 0; at < text.length && piece.origin == JINJA_OWN; at += piece.length) {
        piece = jinja_piece_at(text, at);
    }
    return piece.origin;
}

size_t jinja_decode(int32_t *code, jinja_text text, size_t at)
{
    size_t available = lw_min(text.length - at, LONGEST_CHARACTER);
    utf8proc_ssize_t bytes =
        utf8proc_iterate((const uint8_t *)text.bytes + at, (utf8proc_ssize_t)available, code);
    return at + (bytes > 0 ? (size_t)bytes : 1);
}

size_t jinja_step_back(jinja_text text, size_t at)
{
    for (size_t bytes = lw_min(at, LONGEST_CHARACTER); bytes > 1; bytes--) {
        int32_t code = 0;
        if (jinja_decode(&code, text, at - bytes) == at) {
            return at - bytes;
        }
    }
    return at - 1;
}

size_t jinja_count_characters(jinja_machine *m, jinja_text text)
{
    jinja_scan(m, text.length);
    size_t count = 0;
    int32_t code = 0;
    for (size_t at = 0; at < text.length; at = jinja_decode(&code, text, at)) {
        count++;
    }
    return count;
}

bool jinja_is_space(int32_t code)
{
    if (code < 0x80) {
        return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
    }
    utf8proc_category_t category = utf8proc_category(code);
    return code == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

static bool is_in(jinja_text character, const jinja_text *set)
{
    int32_t code = 0;
    (void)jinja_decode(&code, character, 0);
    return set ? code >= 0 && memmem(set->bytes, set->length, character.bytes, character.length)
               : jinja_is_space(code);
}

jinja_text jinja_strip(jinja_text text, jinja_side sides, const jinja_text *set)
{
    while ((sides & JINJA_START) && text.length > 0) {
        int32_t code = 0;
        size_t next = jinja_decode(&code, text, 0);
        if (!is_in(jinja_part(text, 0, next), set)) {
            break;
        }
        text = jinja_part(text, next, text.length);
    }
    while ((sides & JINJA_END) && text.length > 0) {
        size_t last = jinja_step_back(text, text.length);
        if (!is_in(jinja_part(text, last, text.length), set)) {
            break;
        }
        text.length = last;
    }
    return text;
}

size_t jinja_find(jinja_machine *m, jinja_text text, jinja_text wanted, size_t from)
{
    const char *found = memmem(text.bytes + from, text.length - from, wanted.bytes, wanted.length);
    size_t at = found ? (size_t)(found - text.bytes) : JINJA_NOWHERE;
    jinja_scan(m, lw_min(at, text.length) - from + wanted.length);
    return at;
}

static void check_length(jinja_machine *m, size_t length, size_t more)
{
    if (more > m->limits.text - length) {
        JINJA_LACK(m, "the template makes more than %" PRIu64 " MiB of text", m->limits.text >> 20);
    }
    jinja_spend(m, 0);
}

static void reserve(jinja_machine *m, jinja_builder *to, size_t more)
{
    check_length(m, to->length, more);
    to->bytes = jinja_grow(m, to->bytes, &to->capacity, to->length, more, 1);
}

void jinja_put_piece(jinja_machine *m, jinja_builder *to, jinja_piece piece)
{
    if (piece.length == 0) {
        return;
    }
    reserve(m, to, piece.length);
    memcpy(to->bytes + to->length, piece.bytes, piece.length);
    to->length += piece.length;
    if (to->run_count == 0 || to->runs[to->run_count - 1].origin != piece.origin) {
        to->runs = jinja_grow(m, to->runs, &to->run_capacity, to->run_count++, 1, sizeof *to->runs);
    }
    to->runs[to->run_count - 1] = (jinja_run){to->length, piece.origin};
}

void jinja_put_code(jinja_machine *m, jinja_builder *to, int32_t code, size_t origin)
{
    uint8_t bytes[LONGEST_CHARACTER];
    size_t length = (size_t)utf8proc_encode_char(code, bytes);
    jinja_put_piece(m, to, (jinja_piece){(const char *)bytes, length, origin});
}

void jinja_put_own(jinja_machine *m, jinja_builder *to, const char *bytes)
{
    jinja_put(m, to, jinja_own(bytes));
}

void jinja_put(jinja_machine *m, jinja_builder *to, jinja_text text)
{
    for (size_t at = 0; at < text.length;) {
        jinja_piece piece = jinja_piece_at(text, at);
        jinja_put_piece(m, to, piece);
        at += piece.length;
    }
}

jinja_text jinja_built(const jinja_builder *builder)
{
    const char *bytes = builder->bytes ? builder->bytes : "";
    return (jinja_text){bytes, builder->length, builder->runs, builder->run_count, 0, NULL};
}

static void push_part(jinja_machine *m, jinja_rope *to, jinja_text text)
{
    if (text.length > 0) {
        to->parts = jinja_grow(m, to->parts, &to->capacity, to->count, 1, sizeof text);
        to->parts[to->count++] = text;
    }
}

void jinja_rope_add(jinja_machine *m, jinja_rope *to, jinja_text text)
{
    check_length(m, to->length, text.length);
    to->length += text.length;
    if (text.length < SHORTEST_PART) {
        jinja_put(m, &to->tail, text);
        return;
    }
    push_part(m, to, jinja_built(&to->tail));
    push_part(m, to, text);
    to->tail = (jinja_builder){0};
}

void jinja_rope_add_rope(jinja_machine *m, jinja_rope *to, const jinja_rope *more)
{
    for (size_t i = 0; i < more->count; i++) {
        jinja_rope_add(m, to, more->parts[i]);
    }
    jinja_rope_add(m, to, jinja_built(&more->tail));
}

/* The builder already has the parts before `first`. */
static jinja_text put_parts(jinja_machine *m, jinja_builder *to, const jinja_rope *rope, size_t first)
{
    reserve(m, to, rope->length - to->length);
    for (size_t i = first; i < rope->count; i++) {
        jinja_put(m, to, rope->parts[i]);
    }
    jinja_put(m, to, jinja_built(&rope->tail));
    return jinja_built(to);
}

jinja_text jinja_rope_flatten(jinja_machine *m, jinja_rope *rope)
{
    if (rope->count == 0) {
        return jinja_built(&rope->tail);
    }
    jinja_text *first = rope->parts;
    if (first->length < rope->length) {
        /* If nothing has been added to it yet, the room after it is free. Its own bytes stay as they are. */
        bool is_open = first->sum && first->sum->length == first->length;
        jinja_builder *sum = is_open ? first->sum : jinja_alloc(m, 1, sizeof *sum);
        *first = put_parts(m, sum, rope, is_open);
        first->sum = sum;
        rope->count = 1;
        rope->tail = (jinja_builder){0};
    }
    return *first;
}

jinja_text jinja_rope_copy(jinja_machine *m, const jinja_rope *rope)
{
    return put_parts(m, &(jinja_builder){0}, rope, 0);
}

jinja_text jinja_concatenate(jinja_machine *m, jinja_text left, jinja_text right)
{
    jinja_rope both = {0};
    jinja_rope_add(m, &both, left);
    jinja_rope_add(m, &both, right);
    return jinja_rope_flatten(m, &both);
}

char *jinja_terminate(jinja_machine *m, jinja_text text)
{
    return memcpy(jinja_alloc(m, text.length + 1, 1), text.bytes, text.length);
}
