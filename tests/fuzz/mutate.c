#include "mutate.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"

enum {
    JSON_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL
};

static size_t pick(uint64_t *random, size_t choices)
{
    return lw_random_next(random) % choices;
}

static bool is_within_word(lw_string text, size_t at)
{
    return at > 0 && at < text.length && (isalnum((uint8_t)text.text[at - 1]) || text.text[at - 1] == '_') &&
           (isalnum((uint8_t)text.text[at]) || text.text[at] == '_');
}

static lw_string pick_words(lw_string text, uint64_t *random)
{
    size_t start = pick(random, text.length + 1);
    while (is_within_word(text, start)) {
        start--;
    }
    size_t end = lw_min(text.length, start + (pick(random, 2) ? 1 : pick(random, 24)));
    while (is_within_word(text, end)) {
        end++;
    }
    return (lw_string){text.text + start, end - start};
}

bool fuzz_mutate_words(test_bytes *piece, lw_string donor, uint64_t *random)
{
    lw_string whole = {(const char *)piece->data, piece->length};
    lw_string old = pick_words(whole, random);
    lw_string given = pick_words(donor, random);
    size_t start = (size_t)(old.text - whole.text);
    test_bytes changed = {0};
    test_put(&changed, whole.text, start);
    test_put(&changed, given.text, given.length);
    test_put(&changed, old.text + old.length, whole.length - start - old.length);
    free(piece->data);
    *piece = changed;
    return true;
}

/* A value, and where it is kept. */
typedef struct place {
    json_t *value;
    json_t *parent;
    const char *key; /* NULL in a list */
    size_t index;
} place;

static size_t count_of(const json_t *value)
{
    return json_object_size(value) + json_array_size(value);
}

static place pick_child(json_t *parent, uint64_t *random)
{
    size_t index = pick(random, count_of(parent));
    if (json_is_array(parent)) {
        return (place){json_array_get(parent, index), parent, NULL, index};
    }
    void *at = json_object_iter(parent);
    for (size_t i = 0; i < index; i++) {
        at = json_object_iter_next(parent, at);
    }
    return (place){json_object_iter_value(at), parent, json_object_iter_key(at), index};
}

static place pick_place(json_t *root, uint64_t *random)
{
    place at = pick_child(root, random);
    while (count_of(at.value) > 0 && pick(random, 4) > 0) {
        at = pick_child(at.value, random);
    }
    return at;
}

static json_t *odd_value(const json_t *old, uint64_t *random)
{
    static const char *const odd[] = {"null",  "true",   "false", "[]",     "{}",   "[[]]",
                                      "[{}]",  "\"\"",   "0.0",   "-1",     "0.5",  "1e-300",
                                      "1e300", "-1e300", "1e38",  "1.0001", "1e19", "\"a\\u0000\""};
    if (json_is_number(old) && pick(random, 4) > 0) {
        uint64_t near = pick(random, 2) ? (uint64_t)json_integer_value(old) : (uint64_t)1 << pick(random, 64);
        return json_integer((json_int_t)(near + pick(random, 5) - 2));
    }
    return json_loads(odd[pick(random, LW_COUNT(odd))], JSON_FLAGS, NULL);
}

/* Takes the reference to `value`. */
static void put_value(place at, json_t *value)
{
    if (at.key) {
        json_object_set_new(at.parent, at.key, value);
    } else {
        json_array_set_new(at.parent, at.index, value);
    }
}

static void change(place at, place given, uint64_t *random)
{
    size_t kind = pick(random, 6);
    if (kind == 0 && at.key) {
        json_object_del(at.parent, at.key);
    } else if (kind == 0) {
        json_array_remove(at.parent, at.index);
    } else if (kind == 1) {
        put_value(at, json_deep_copy(given.value));
    } else if (kind <= 3 && at.key) {
        json_object_set_new(at.parent, given.key ? given.key : "", json_deep_copy(given.value));
    } else if (kind <= 3) {
        json_array_insert_new(at.parent, at.index, json_deep_copy(kind == 2 ? given.value : at.value));
    } else {
        put_value(at, odd_value(at.value, random));
    }
}

bool fuzz_mutate_json(test_bytes *piece, lw_string donor, uint64_t *random)
{
    json_t *root = json_loadb((const char *)piece->data, piece->length, JSON_FLAGS, NULL);
    json_t *other = json_loadb(donor.text, donor.length, JSON_FLAGS, NULL);
    bool is_possible = count_of(root) > 0;
    if (is_possible) {
        place at = pick_place(root, random);
        change(at, count_of(other) > 0 ? pick_place(other, random) : at, random);
        free(piece->data);
        piece->data = (uint8_t *)json_dumps(root, JSON_COMPACT);
        assert_non_null(piece->data);
        piece->length = strlen((const char *)piece->data);
    }
    json_decref(root);
    json_decref(other);
    return is_possible;
}
