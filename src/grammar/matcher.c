#include "grammar/matcher.h"

#include <string.h>

#include "base/numbers.h"
#include "base/utf8.h"

enum {
    /* Further ones are dropped, which only leaves the model fewer ways. */
    MOST_THREADS = LW_MOST_SHAPES,
    /* White space is limited, or a model that does not like what must come next would never get there. */
    MOST_INDENT = 8 /* for each level */
};

enum {
    NO_ESCAPE,
    BACKSLASH,
    HEX_DIGITS,
    MORE_BYTES
};

/* An unlisted key is noted whole. Where it is one of few, so is each of its starts with the next character,
 * so that no later key sets out on a way whose ends are all taken. */
typedef struct used_key {
    uint64_t hash;
    uint32_t code; /* LW_NEVER for a whole one */
    const struct used_key *next;
} used_key;

/* An array or an object that is open. */
typedef struct container {
    const struct container *parent;
    const lw_value_shape *shape;
    size_t count;        /* of items or members, with the one that is under way or due */
    size_t missing;      /* required members */
    const uint8_t *seen; /* a bit for each member; or NULL */
    const used_key *others;
    size_t other_count;
} container;

typedef struct lw_thread {
    const container *in; /* or NULL */
    const lw_node *due;
    const lw_value_shape *scalar;
    uint32_t state; /* of its strings, or of the other keys' */
    uint32_t first; /* the members that start as the key does */
    uint32_t end;
    const used_key *others; /* the object's, with the starts of the key */
} lw_thread;

static void *allocate(lw_matcher *matcher, size_t count, size_t item_bytes)
{
    void *items =
        matcher->arena.bytes < LW_MATCH_BYTES ? lw_arena_alloc(&matcher->arena, count, item_bytes) : NULL;
    matcher->has_failed = matcher->has_failed || !items;
    return items;
}

lw_json_match lw_match_begin(lw_matcher *matcher, const lw_schema *schema)
{
    lw_thread *thread = allocate(matcher, 1, sizeof *thread);
    if (thread) {
        thread->due = schema->root;
    }
    return (lw_json_match){.threads = thread, .count = thread != NULL, .is_ordered = schema->is_ordered};
}

/* One change of all the threads. */
typedef struct match_step {
    lw_json_match *match;
    lw_matcher *matcher;
    uint32_t first; /* the code, or those that it may be */
    uint32_t last;
} match_step;

/* Changes a thread, and says whether it lives. */
typedef bool (*thread_fn)(lw_thread *thread, const match_step *step);

static bool is_same(const lw_thread *a, const lw_thread *b)
{
    return a->in == b->in && a->due == b->due && a->scalar == b->scalar && a->state == b->state &&
           a->first == b->first && a->end == b->end && a->others == b->others;
}

/* Threads that have become one are neighbours, since they came from one. Most characters change none, and so
 * take no memory. */
static bool advance(const match_step *step, thread_fn change)
{
    lw_json_match *match = step->match;
    lw_thread *changed = NULL;
    size_t count = 0;
    for (size_t i = 0; i < match->count; i++) {
        lw_thread thread = match->threads[i];
        const lw_thread *kept = changed ? changed : match->threads;
        if (!change(&thread, step) || (count > 0 && is_same(&thread, &kept[count - 1]))) {
            continue;
        }
        if (!changed && !is_same(&thread, &match->threads[count])) {
            changed = allocate(step->matcher, count + match->count - i, sizeof thread);
            if (!changed) {
                return false;
            }
            memcpy(changed, match->threads, count * sizeof thread);
        }
        if (changed) {
            changed[count] = thread;
        }
        count++;
    }
    match->threads = changed ? changed : match->threads;
    match->count = count;
    return count > 0;
}

static bool has_room_for(uint32_t depth, const lw_json_match *match)
{
    return depth <= LW_VALUE_DEPTH - match->depth;
}

static container *copy_container(lw_thread *thread, const match_step *step)
{
    container *copy = allocate(step->matcher, 1, sizeof *copy);
    if (copy) {
        *copy = *thread->in;
        thread->in = copy;
    }
    return copy;
}

static bool is_seen(const container *object, const lw_member *member)
{
    size_t index = (size_t)(member - object->shape->members);
    return object->seen && object->seen[index / 8] >> index % 8 & 1;
}

static bool has_spare_place(const container *object)
{
    return object->count + object->missing < object->shape->most;
}

static bool is_open(const container *object, const lw_member *member, const lw_json_match *match)
{
    if (is_seen(object, member) || !has_room_for(member->value->depth, match)) {
        return false;
    }
    return member->is_required ? !match->is_ordered || !member->follows.text ||
                                     is_seen(object, lw_find_member(object->shape, member->follows))
                               : has_spare_place(object);
}

static bool takes_other_keys(const container *object, const lw_json_match *match)
{
    return has_spare_place(object) && (!match->is_ordered || object->missing == 0);
}

static bool takes_a_key(const container *object, const lw_json_match *match)
{
    const lw_value_shape *shape = object->shape;
    bool takes = object->missing > 0;
    size_t taken = object->other_count;
    for (size_t i = 0; i < shape->member_count && !takes; i++) {
        takes = is_open(object, &shape->members[i], match);
        taken += shape->members[i].is_among_others;
    }
    return takes || (takes_other_keys(object, match) && shape->key_counts[0] > taken);
}

static bool begin_key(lw_thread *thread, const match_step *step)
{
    *thread = (lw_thread){thread->in, .end = (uint32_t)thread->in->shape->member_count,
                          .others = thread->in->others};
    return takes_a_key(thread->in, step->match);
}

static bool key_admits(lw_thread *thread, const match_step *step)
{
    const lw_json_match *match = step->match;
    const lw_value_shape *shape = thread->in->shape;
    uint32_t others = takes_other_keys(thread->in, match)
                          ? lw_dfa_count_from(&shape->strings.dfa.states[thread->state], shape->key_counts,
                                              step->first, step->last)
                          : 0;
    bool admits = others == LW_NEVER;
    size_t taken = 0;
    for (size_t i = thread->first; i < thread->end && !admits; i++) {
        const lw_member *member = &shape->members[i];
        uint32_t code =
            member->name.length > match->bytes ? lw_utf8_code(member->name.text + match->bytes) : LW_NEVER;
        bool is_on_the_way = code >= step->first && code <= step->last;
        admits = is_on_the_way && is_open(thread->in, member, match);
        taken += is_on_the_way && member->is_among_others;
    }
    for (const used_key *used = thread->in->others; used && !admits && others > taken; used = used->next) {
        taken += used->hash == match->hash && used->code >= step->first && used->code <= step->last;
    }
    return admits || others > taken;
}

static bool note_key(lw_thread *thread, const match_step *step, uint32_t code)
{
    used_key *key = allocate(step->matcher, 1, sizeof *key);
    if (key) {
        *key = (used_key){step->match->hash, code, thread->others};
        thread->others = key;
    }
    return key != NULL;
}

static bool continues_with(const lw_member *member, const match_step *step)
{
    size_t bytes = step->match->bytes;
    return member->name.length > bytes && lw_utf8_code(member->name.text + bytes) == step->first;
}

static bool add_to_key(lw_thread *thread, const match_step *step)
{
    if (!key_admits(thread, step)) {
        return false;
    }
    const lw_value_shape *shape = thread->in->shape;
    while (thread->first < thread->end && !continues_with(&shape->members[thread->first], step)) {
        thread->first++;
    }
    while (thread->first < thread->end && !continues_with(&shape->members[thread->end - 1], step)) {
        thread->end--;
    }
    thread->state = lw_dfa_step(&shape->strings.dfa, thread->state, step->first);
    uint32_t others = shape->key_counts[thread->state];
    return others == 0 || others == LW_NEVER || note_key(thread, step, step->first);
}

static bool take_member(lw_thread *thread, const match_step *step, const lw_member *member)
{
    const container *before = thread->in;
    size_t index = (size_t)(member - before->shape->members);
    size_t bytes = before->shape->member_count / 8 + 1;
    uint8_t *seen = is_open(before, member, step->match) ? allocate(step->matcher, bytes, 1) : NULL;
    container *object = seen ? copy_container(thread, step) : NULL;
    if (!object) {
        return false;
    }
    object->seen = before->seen ? memcpy(seen, before->seen, bytes) : seen;
    seen[index / 8] |= (uint8_t)(1U << index % 8);
    object->missing -= member->is_required;
    object->count++;
    *thread = (lw_thread){object, .due = member->value};
    return true;
}

static bool end_key(lw_thread *thread, const match_step *step)
{
    const lw_json_match *match = step->match;
    const lw_value_shape *shape = thread->in->shape;
    if (thread->first < thread->end && shape->members[thread->first].name.length == match->bytes) {
        return take_member(thread, step, &shape->members[thread->first]);
    }
    const lw_node *value = shape->values[thread->state];
    bool is_free = takes_other_keys(thread->in, match) && has_room_for(value->depth, match);
    for (const used_key *used = thread->in->others; used && is_free; used = used->next) {
        is_free = used->hash != match->hash || used->code != LW_NEVER;
    }
    container *object = is_free && note_key(thread, step, LW_NEVER) ? copy_container(thread, step) : NULL;
    if (!object) {
        return false;
    }
    object->others = thread->others;
    object->other_count++;
    object->count++;
    *thread = (lw_thread){object, .due = value};
    return true;
}

static bool string_admits(lw_thread *thread, const match_step *step)
{
    return lw_string_set_admits(&thread->scalar->strings, thread->state, step->match->length, step->first,
                                step->last);
}

static bool add_to_string(lw_thread *thread, const match_step *step)
{
    thread->state = lw_dfa_step(&thread->scalar->strings.dfa, thread->state, step->first);
    return lw_string_set_lives(&thread->scalar->strings, thread->state, step->match->length + 1);
}

static bool end_scalar(lw_thread *thread, const match_step *step)
{
    const lw_json_match *match = step->match;
    const lw_value_shape *shape = thread->scalar;
    bool ends = shape->kind == LW_VALUE_STRING
                    ? lw_string_set_ends(&shape->strings, thread->state, match->length)
                    : shape->kind != LW_VALUE_NUMBER || lw_numeral_is_among(&match->numeral, &shape->numbers);
    *thread = (lw_thread){.in = thread->in};
    return ends;
}

static bool end_value(const match_step *step, thread_fn change)
{
    step->match->phase = LW_AFTER_VALUE;
    return advance(step, change);
}

/* Checks the codes that an unfinished character may be, or takes a finished one. */
static bool narrow_character(match_step *step)
{
    lw_json_match *match = step->match;
    bool is_key = match->phase == LW_IN_KEY;
    step->first = (uint32_t)lw_max(match->first, match->least);
    step->last = (uint32_t)lw_min(match->first + (1U << match->bits) - 1, LW_LAST_CODE);
    if (step->first > step->last || lw_are_surrogates(step->first, step->last) ||
        (is_key && step->last == 0)) {
        return false;
    }
    if (match->bits > 0) {
        return advance(step, is_key ? key_admits : string_admits);
    }
    bool lives = advance(step, is_key ? add_to_key : add_to_string);
    match->escape = NO_ESCAPE;
    match->length++;
    match->bytes += lw_utf8_put((char[LW_UTF8_MAX_BYTES]){0}, step->first);
    match->hash = lw_random_next(&(uint64_t){match->hash + step->first});
    return lives;
}

static bool begin_character(match_step *step, uint8_t escape, uint32_t first, unsigned bits, uint32_t least)
{
    lw_json_match *match = step->match;
    match->escape = escape;
    match->first = first;
    match->bits = (uint8_t)bits;
    match->least = least;
    return narrow_character(step);
}

static bool add_bits(match_step *step, uint32_t value, unsigned bits)
{
    step->match->bits = (uint8_t)(step->match->bits - bits);
    step->match->first |= value << step->match->bits;
    return narrow_character(step);
}

/* A character beyond U+FFFF is written as it is, never as a pair of escapes. */
static bool add_string_byte(match_step *step, uint8_t byte)
{
    static const char escapes[] = "\"\\/bfnrt";
    static const char escaped[] = "\"\\/\b\f\n\r\t";
    static const char digits[] = "0123456789abcdefABCDEF";

    lw_json_match *match = step->match;
    const char *found = NULL;
    switch (match->escape) {
    case MORE_BYTES:
        return (byte & 0xC0U) == 0x80 && add_bits(step, byte & 0x3FU, 6);
    case HEX_DIGITS:
        found = byte ? strchr(digits, byte) : NULL;
        return found && add_bits(step, (uint32_t)(found - digits) - (found - digits < 16 ? 0 : 6), 4);
    case BACKSLASH:
        found = byte ? strchr(escapes, byte) : NULL;
        return found ? begin_character(step, NO_ESCAPE, (uint8_t)escaped[found - escapes], 0, 0)
                     : byte == 'u' && begin_character(step, HEX_DIGITS, 0, 16, 0);
    default:
        break;
    }
    if (byte == '"' && match->phase == LW_IN_KEY) {
        match->phase = LW_AT_COLON;
        return advance(step, end_key);
    }
    if (byte == '"' || byte == '\\') {
        return byte == '"' ? end_value(step, end_scalar) : begin_character(step, BACKSLASH, 0, 16, 0);
    }
    if (byte < 0x80) {
        return byte >= ' ' && begin_character(step, NO_ESCAPE, byte, 0, 0);
    }
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    unsigned more = (unsigned)lw_utf8_length((char)byte) - 1;
    return more > 0 && byte < 0xF8 &&
           begin_character(step, MORE_BYTES, (byte & (0x3FU >> more)) << 6 * more, 6 * more, least[more]);
}

static bool may_reach(lw_thread *thread, const match_step *step)
{
    return lw_numeral_may_reach(&step->match->numeral, &thread->scalar->numbers);
}

static bool expect_item(lw_thread *thread, const match_step *step)
{
    const lw_value_shape *shape = thread->in->shape;
    const lw_node *item = shape->values[lw_min(thread->in->count, shape->value_count - 1)];
    container *array = thread->in->count < shape->most && has_room_for(item->depth, step->match)
                           ? copy_container(thread, step)
                           : NULL;
    if (array) {
        array->count++;
        thread->due = item;
    }
    return array != NULL;
}

static bool expect_key(lw_thread *thread, const match_step *step)
{
    return takes_a_key(thread->in, step->match);
}

static bool close_container(lw_thread *thread, const match_step *step)
{
    (void)step;
    const container *closed = thread->in;
    *thread = (lw_thread){.in = closed->parent};
    return closed->count >= closed->shape->least && closed->missing == 0;
}

/* Each thread becomes one for every shape of this kind that its value may have. */
static bool fork_threads(const match_step *step, lw_value_kind kind)
{
    lw_json_match *match = step->match;
    size_t room = 0;
    for (size_t i = 0; i < match->count; i++) {
        for (size_t k = 0; k < match->threads[i].due->count; k++) {
            room += match->threads[i].due->shapes[k].kind == kind;
        }
    }
    room = lw_min(room, MOST_THREADS);
    lw_thread *forks = room > 0 ? allocate(step->matcher, room, sizeof *forks) : NULL;
    container *opened =
        forks && kind >= LW_VALUE_ARRAY ? allocate(step->matcher, room, sizeof *opened) : NULL;
    size_t count = 0;
    for (const lw_thread *thread = match->threads; forks && thread < match->threads + match->count;
         thread++) {
        for (size_t k = 0; k < thread->due->count && count < room; k++) {
            const lw_value_shape *shape = &thread->due->shapes[k];
            if (shape->kind == kind && kind < LW_VALUE_ARRAY) {
                forks[count++] = (lw_thread){thread->in, .scalar = shape};
            } else if (shape->kind == kind && opened && has_room_for(shape->depth, match)) {
                opened[count] = (container){thread->in, shape, .missing = shape->required_count};
                forks[count].in = &opened[count];
                count++;
            }
        }
    }
    match->threads = forks;
    match->count = count;
    return count > 0;
}

static void begin_text(lw_json_match *match, lw_match_phase phase)
{
    match->phase = phase;
    match->length = match->bytes = match->hash = 0;
}

static bool begin_value(const match_step *step, char byte)
{
    static const char *const words[] = {
        [LW_VALUE_NULL] = "null", [LW_VALUE_FALSE] = "false", [LW_VALUE_TRUE] = "true"};

    lw_json_match *match = step->match;
    for (lw_value_kind kind = 0; kind < LW_COUNT(words); kind++) {
        if (byte == words[kind][0]) {
            match->phase = LW_IN_WORD;
            match->word = words[kind] + 1;
            return fork_threads(step, kind);
        }
    }
    if (byte == '"') {
        begin_text(match, LW_IN_STRING);
        return fork_threads(step, LW_VALUE_STRING);
    }
    if (byte == '[' || byte == '{') {
        bool opens = fork_threads(step, byte == '[' ? LW_VALUE_ARRAY : LW_VALUE_OBJECT);
        match->phase = byte == '[' ? LW_AT_VALUE : LW_AT_KEY;
        match->is_first = true;
        match->depth++;
        return opens;
    }
    match->phase = LW_IN_NUMBER;
    match->numeral = (lw_json_numeral){0};
    return lw_numeral_add(&match->numeral, byte) && fork_threads(step, LW_VALUE_NUMBER) &&
           advance(step, may_reach);
}

/* One space, or a line end and an indentation. */
static bool add_blank(lw_json_match *match, char byte)
{
    if (match->phase == LW_AT_COLON || (match->phase == LW_AFTER_VALUE && match->depth == 0)) {
        return false;
    }
    bool fits = match->blanks == 0 || (byte != '\n' && match->blanks <= MOST_INDENT * match->depth);
    match->blanks = match->blanks > 0 || byte == '\n' ? match->blanks + 1 : MOST_INDENT * LW_VALUE_DEPTH + 1;
    return fits;
}

static bool add_punctuation(match_step *step, char byte)
{
    lw_json_match *match = step->match;
    if (byte == ' ' || byte == '\n' || byte == '\t') {
        return add_blank(match, byte);
    }
    bool was_first = match->is_first;
    match->is_first = false;
    match->blanks = 0;
    bool is_array = match->depth > 0 && match->threads->in->shape->kind == LW_VALUE_ARRAY;
    if (byte == (is_array ? ']' : '}') && match->depth > 0 && (was_first || match->phase == LW_AFTER_VALUE)) {
        match->depth--;
        return end_value(step, close_container);
    }
    switch (match->phase) {
    case LW_AT_VALUE:
        return (!was_first || advance(step, expect_item)) && begin_value(step, byte);
    case LW_AT_KEY:
        begin_text(match, LW_IN_KEY);
        return byte == '"' && advance(step, begin_key);
    case LW_AT_COLON:
        match->phase = LW_AT_VALUE;
        return byte == ':';
    default:
        match->phase = is_array ? LW_AT_VALUE : LW_AT_KEY;
        return byte == ',' && match->depth > 0 && advance(step, is_array ? expect_item : expect_key);
    }
}

bool lw_match_add(lw_json_match *match, lw_matcher *matcher, char byte)
{
    match_step step = {match, .matcher = matcher};
    if (match->count == 0) {
        return false;
    }
    switch (match->phase) {
    case LW_IN_KEY:
    case LW_IN_STRING:
        return add_string_byte(&step, (uint8_t)byte);
    case LW_IN_WORD:
        return byte == *match->word++ && (*match->word || end_value(&step, end_scalar));
    case LW_IN_NUMBER:
        if (byte && strchr("0123456789+-.eE", byte)) {
            return lw_numeral_add(&match->numeral, byte) && advance(&step, may_reach);
        }
        return end_value(&step, end_scalar) && add_punctuation(&step, byte);
    default:
        return add_punctuation(&step, byte);
    }
}

bool lw_match_is_complete(const lw_json_match *match, unsigned depth)
{
    bool is_complete = match->phase == LW_AFTER_VALUE && match->count > 0;
    for (size_t i = 0; match->phase == LW_IN_NUMBER && i < match->count && !is_complete; i++) {
        is_complete = lw_numeral_is_among(&match->numeral, &match->threads[i].scalar->numbers);
    }
    return is_complete && match->depth == depth;
}
