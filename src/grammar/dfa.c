#include "grammar/dfa.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"

void lw_dfa_add_edge(lw_build *build, lw_dfa_state *state, uint32_t last, size_t target)
{
    if (state->edge_count == 0 || state->edges[state->edge_count - 1].target != target) {
        state->edges = lw_build_grow(build, state->edges, state->edge_count++, sizeof *state->edges);
    }
    state->edges[state->edge_count - 1] = (lw_edge){last, (uint32_t)target};
}

static lw_dfa_state *add_state(lw_build *build, lw_dfa *dfa)
{
    dfa->states = lw_build_grow(build, dfa->states, dfa->count, sizeof *dfa->states);
    return &dfa->states[dfa->count++];
}

lw_dfa lw_dfa_of_lengths(lw_build *build, size_t least, size_t most)
{
    lw_dfa dfa = {0};
    size_t last = most == SIZE_MAX ? least : most + 1;
    for (size_t length = 0; length <= last; length++) {
        lw_dfa_state *state = add_state(build, &dfa);
        state->label = length >= least && length <= most;
        lw_dfa_add_edge(build, state, LW_LAST_CODE, lw_min(length + 1, last));
    }
    return dfa;
}

int lw_compare_strings(const void *one, const void *other)
{
    const lw_string *a = one;
    const lw_string *b = other;
    int order = memcmp(a->text, b->text, lw_min(a->length, b->length));
    return order != 0 ? order : (a->length > b->length) - (a->length < b->length);
}

/* The words that share their first so many bytes. */
typedef struct branch {
    size_t first;
    size_t end;
    size_t bytes;
} branch;

lw_dfa lw_dfa_of_words(lw_build *build, lw_string *words, size_t count)
{
    enum {
        DEAD = 1
    };
    qsort(words, count, sizeof *words, lw_compare_strings);
    branch *branches = lw_build_grow(build, NULL, 0, sizeof *branches);
    branches[0].end = count;
    lw_dfa dfa = {0};
    for (size_t total = DEAD + 1; dfa.count < total;) {
        branch at = branches[dfa.count];
        lw_dfa_state *state = add_state(build, &dfa);
        for (; at.first < at.end && words[at.first].length == at.bytes; at.first++) {
            state->label = 1;
        }
        uint32_t next = 0;
        for (size_t end = at.first; at.first < at.end; at.first = end) {
            const char *character = words[at.first].text + at.bytes;
            uint32_t code = lw_utf8_code(character);
            for (; end < at.end && lw_utf8_code(words[end].text + at.bytes) == code; end++) {
                lw_build_spend(build, 1);
            }
            if (code > next) {
                lw_dfa_add_edge(build, state, code - 1, DEAD);
            }
            lw_dfa_add_edge(build, state, code, total);
            next = code + 1;
            branches = lw_build_grow(build, branches, total, sizeof *branches);
            branches[total++] = (branch){at.first, end, at.bytes + lw_utf8_length(*character)};
        }
        if (next <= LW_LAST_CODE) {
            lw_dfa_add_edge(build, state, LW_LAST_CODE, DEAD);
        }
    }
    return dfa;
}

static bool is_dead(const lw_dfa *dfa, uint32_t index)
{
    const lw_dfa_state *state = &dfa->states[index];
    return state->label == 0 && state->edge_count == 1 && state->edges->target == index;
}

static uint64_t combine_labels(uint64_t first, lw_dfa_operation operation, uint64_t second)
{
    switch (operation) {
    case LW_DFA_AND:
        return first && second;
    case LW_DFA_AND_NOT:
        return first && !second;
    case LW_DFA_OR:
        return first || second;
    default:
        return 2 * first + (second != 0);
    }
}

lw_dfa lw_dfa_combine(lw_build *build, lw_dfa first, lw_dfa_operation operation, lw_dfa second)
{
    lw_interner pairs = {0};
    lw_intern(build, &pairs, (uint32_t[2]){0, 0}, sizeof(uint32_t[2]));
    lw_dfa dfa = {0};
    while (dfa.count < pairs.count) {
        if (dfa.count > LW_MOST_DFA_STATES + first.count + second.count) {
            lw_build_stop(build, LW_FAIL(LW_ERROR_UNSUPPORTED,
                                         "the schema's patterns together need more than %d states",
                                         LW_MOST_DFA_STATES));
        }
        const uint32_t *pair = pairs.items[dfa.count].key;
        lw_dfa_state *state = add_state(build, &dfa);
        if (pair[0] == LW_NEVER) {
            lw_dfa_add_edge(build, state, LW_LAST_CODE, dfa.count - 1);
            continue;
        }
        state->label = combine_labels(first.states[pair[0]].label, operation, second.states[pair[1]].label);
        const lw_edge *a = first.states[pair[0]].edges;
        const lw_edge *b = second.states[pair[1]].edges;
        for (uint32_t last = 0; last < LW_LAST_CODE; a += a->last == last, b += b->last == last) {
            last = (uint32_t)lw_min(a->last, b->last);
            bool dies = (operation <= LW_DFA_AND_NOT && is_dead(&first, a->target)) ||
                        (operation == LW_DFA_AND && is_dead(&second, b->target));
            const uint32_t next[2] = {dies ? LW_NEVER : a->target, dies ? LW_NEVER : b->target};
            lw_dfa_add_edge(build, state, last, lw_intern(build, &pairs, next, sizeof next));
        }
    }
    return dfa;
}

static const lw_edge *find_edge(const lw_dfa_state *state, uint32_t code)
{
    size_t low = 0;
    for (size_t high = state->edge_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (state->edges[middle].last < code) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return &state->edges[low];
}

uint32_t lw_dfa_step(const lw_dfa *dfa, uint32_t state, uint32_t code)
{
    return dfa->count > 0 ? find_edge(&dfa->states[state], code)->target : 0;
}

uint64_t lw_dfa_label_of(const lw_dfa *dfa, lw_string text)
{
    uint32_t state = 0;
    for (size_t at = 0; at < text.length; at += lw_utf8_length(text.text[at])) {
        state = lw_dfa_step(dfa, state, lw_utf8_code(text.text + at));
    }
    return dfa->count > 0 ? dfa->states[state].label : 1;
}

/* One more than the least of `ends` among the states that follow. */
static uint32_t step_to_end(lw_build *build, const lw_dfa_state *state, const uint32_t *ends)
{
    lw_build_spend(build, 1 + state->edge_count / 4);
    uint32_t least = LW_NEVER;
    uint32_t first = 0;
    for (const lw_edge *edge = state->edges; edge < state->edges + state->edge_count;
         first = edge++->last + 1) {
        if (ends[edge->target] < least && !lw_are_surrogates(first, edge->last)) {
            least = ends[edge->target];
        }
    }
    return least == LW_NEVER ? LW_NEVER : least + 1;
}

lw_string_set lw_string_set_of(lw_build *build, lw_dfa dfa, size_t least, size_t most)
{
    if (dfa.count == 0) {
        return (lw_string_set){dfa, least, most, NULL};
    }
    uint32_t *ends = lw_build_alloc(build, least + 1, dfa.count * sizeof *ends);
    for (size_t i = 0; i < dfa.count; i++) {
        ends[i] = dfa.states[i].label ? 0 : LW_NEVER;
    }
    /* Most edges lead to later states, so few sweeps are needed. */
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = dfa.count; i-- > 0;) {
            uint32_t end = step_to_end(build, &dfa.states[i], ends);
            has_changed = has_changed || end < ends[i];
            ends[i] = (uint32_t)lw_min(ends[i], end);
        }
    }
    for (size_t wanted = 1; wanted <= least; wanted++) {
        for (size_t i = 0; i < dfa.count; i++) {
            ends[wanted * dfa.count + i] =
                step_to_end(build, &dfa.states[i], ends + (wanted - 1) * dfa.count);
        }
    }
    return (lw_string_set){dfa, least, most, ends};
}

bool lw_string_set_lives(const lw_string_set *set, uint32_t state, size_t length)
{
    size_t wanted = set->least - lw_min(set->least, length);
    size_t rest = set->ends ? set->ends[wanted * set->dfa.count + state] : wanted;
    return rest != LW_NEVER && length + rest <= set->most;
}

bool lw_string_set_admits(const lw_string_set *set, uint32_t state, size_t length, uint32_t first,
                          uint32_t last)
{
    if (!set->ends) {
        return lw_string_set_lives(set, 0, length + 1);
    }
    for (const lw_edge *edge = find_edge(&set->dfa.states[state], first); first <= last;
         first = edge++->last + 1) {
        if (!lw_are_surrogates(first, (uint32_t)lw_min(edge->last, last)) &&
            lw_string_set_lives(set, edge->target, length + 1)) {
            return true;
        }
    }
    return false;
}

bool lw_string_set_ends(const lw_string_set *set, uint32_t state, size_t length)
{
    return length >= set->least && (!set->ends || set->dfa.states[state].label != 0);
}

uint32_t lw_dfa_count_from(const lw_dfa_state *state, const uint32_t *sizes, uint32_t first, uint32_t last)
{
    uint64_t count = 0;
    for (const lw_edge *edge = find_edge(state, first); first <= last && count < LW_NEVER;
         first = edge++->last + 1) {
        uint32_t end = (uint32_t)lw_min(edge->last, last);
        count += lw_are_surrogates(first, end) ? 0 : (uint64_t)(end - first + 1) * sizes[edge->target];
    }
    return (uint32_t)lw_min(count, LW_NEVER);
}

/* The sizes only fall. Those of states that lead into a loop never do. */
const uint32_t *lw_string_set_sizes(lw_build *build, const lw_string_set *set)
{
    const lw_dfa *dfa = &set->dfa;
    uint32_t *sizes = lw_build_alloc(build, dfa->count, sizeof *sizes);
    for (size_t i = 0; i < dfa->count; i++) {
        sizes[i] = set->ends[i] == LW_NEVER ? 0 : LW_NEVER;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = dfa->count; i-- > 0;) {
            lw_build_spend(build, 1 + dfa->states[i].edge_count / 4);
            uint64_t size = (uint64_t)lw_dfa_count_from(&dfa->states[i], sizes, 0, LW_LAST_CODE) +
                            (dfa->states[i].label != 0);
            has_changed = has_changed || size < sizes[i];
            sizes[i] = (uint32_t)lw_min(sizes[i], size);
        }
    }
    return sizes;
}
