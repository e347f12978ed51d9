/* From a pattern's tree to its automaton: Thompson's construction, and then that of subsets. */
#include <stdlib.h>

#include "base/numbers.h"
#include "grammar/pattern.h"

enum {
    MATCH = 0, /* the first node */
    MOST_NODES = 1 << 16
};

/* LW_REGEX_CHOICE forks, and LW_REGEX_SEQUENCE stands for the match. */
typedef struct nfa_node {
    lw_regex_kind kind;
    lw_code_set set;
    uint32_t next;
    uint32_t other;
    size_t visit; /* the last closure that came by */
} nfa_node;

typedef struct nfa {
    lw_build *build;
    nfa_node *nodes;
    size_t count;
    size_t visit;
    uint32_t *pending; /* of a closure */
    size_t pending_count;
    uint32_t *reached;
    size_t reached_count;
} nfa;

static uint32_t add_node(nfa *n, nfa_node node)
{
    n->nodes = lw_build_grow(n->build, n->nodes, n->count, sizeof node);
    n->nodes[n->count] = node;
    return (uint32_t)n->count++;
}

static uint32_t add_fork(nfa *n, uint32_t one, uint32_t other)
{
    return add_node(n, (nfa_node){LW_REGEX_CHOICE, .next = one, .other = other});
}

static uint32_t emit(nfa *n, const lw_regex *regex, uint32_t next);

static uint32_t emit_repeat(nfa *n, const lw_regex *repeat, uint32_t next)
{
    uint32_t start = next;
    if (repeat->most == SIZE_MAX) {
        start = add_fork(n, next, next);
        uint32_t body = emit(n, repeat->last, start);
        n->nodes[start].next = body;
    }
    for (size_t i = repeat->least; repeat->most != SIZE_MAX && i < repeat->most && n->count < MOST_NODES;
         i++) {
        start = add_fork(n, emit(n, repeat->last, start), next);
    }
    for (size_t i = 0; i < repeat->least && n->count < MOST_NODES; i++) {
        start = emit(n, repeat->last, start);
    }
    return start;
}

/* Backwards: it gives the node that matches the tree and goes on to `next`. */
static uint32_t emit(nfa *n, const lw_regex *regex, uint32_t next)
{
    lw_build_spend(n->build, 1);
    uint32_t start = next;
    switch (regex->kind) {
    case LW_REGEX_SEQUENCE:
        for (const lw_regex *part = regex->last; part; part = part->previous) {
            start = emit(n, part, start);
        }
        return start;
    case LW_REGEX_CHOICE:
        for (const lw_regex *part = regex->last; part; part = part->previous) {
            uint32_t branch = emit(n, part, next);
            start = part == regex->last ? branch : add_fork(n, branch, start);
        }
        return start;
    case LW_REGEX_REPEAT:
        return emit_repeat(n, regex, next);
    default:
        return add_node(n, (nfa_node){regex->kind, regex->set, .next = next});
    }
}

static void begin_closure(nfa *n)
{
    n->visit++;
    n->reached_count = 0;
}

static void visit(nfa *n, uint32_t index)
{
    if (n->nodes[index].visit != n->visit) {
        n->nodes[index].visit = n->visit;
        n->pending[n->pending_count++] = index;
    }
}

static int compare_numbers(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one;
    uint32_t b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

/* Lists the nodes that wait for a character or for the end. Once there is a match, no other counts. */
static bool end_closure(nfa *n, bool at_start, bool at_end)
{
    while (n->pending_count > 0) {
        lw_build_spend(n->build, 1);
        uint32_t index = n->pending[--n->pending_count];
        const nfa_node *node = &n->nodes[index];
        if (node->kind == LW_REGEX_CHOICE) {
            visit(n, node->next);
            visit(n, node->other);
        } else if ((node->kind == LW_REGEX_START && at_start) || (node->kind == LW_REGEX_END && at_end)) {
            visit(n, node->next);
        } else if (node->kind != LW_REGEX_START) {
            n->reached[n->reached_count++] = index;
        }
    }
    qsort(n->reached, n->reached_count, sizeof *n->reached, compare_numbers);
    bool matches = n->nodes[MATCH].visit == n->visit;
    n->reached_count = matches ? 1 : n->reached_count;
    return matches;
}

/* Whether the set has the code. `last` is lowered to where that may change. */
static bool holds(uint32_t *last, const lw_code_set *set, uint32_t code)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].last < code) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool is_in = low < set->count && set->ranges[low].first <= code;
    if (low < set->count) {
        *last = (uint32_t)lw_min(*last, is_in ? set->ranges[low].last : set->ranges[low].first - 1);
    }
    return is_in;
}

static void fill_state(lw_dfa_state *state, nfa *n, lw_interner *subsets, size_t index)
{
    const uint32_t *members = subsets->items[index].key;
    size_t count = subsets->items[index].bytes / sizeof *members;
    begin_closure(n);
    for (size_t i = 0; i < count && members[i] != LW_NEVER; i++) {
        visit(n, members[i]);
    }
    state->label = end_closure(n, index == 0, true);
    for (uint32_t first = 0, last = 0; first <= LW_LAST_CODE; first = last + 1) {
        last = LW_LAST_CODE;
        begin_closure(n);
        lw_build_spend(n->build, count);
        for (size_t i = 0; i < count && members[i] != LW_NEVER; i++) {
            const nfa_node *node = &n->nodes[members[i]];
            if (node->kind != LW_REGEX_END && holds(&last, &node->set, first)) {
                visit(n, node->next);
            }
        }
        (void)end_closure(n, false, false);
        lw_dfa_add_edge(n->build, state, last,
                        lw_intern(n->build, subsets, n->reached, n->reached_count * sizeof *members));
    }
}

static bool is_anchored(const lw_regex *choice)
{
    for (const lw_regex *sequence = choice->last; sequence; sequence = sequence->previous) {
        const lw_regex *first = sequence->last;
        while (first && first->previous) {
            first = first->previous;
        }
        if (!first || first->kind != LW_REGEX_START) {
            return false;
        }
    }
    return true;
}

lw_dfa lw_dfa_of_pattern(lw_build *build, const char **flaw, lw_string pattern)
{
    static lw_code_span all = {0, LW_LAST_CODE};
    static lw_regex any = {LW_REGEX_SET, .set = {&all, 1}};

    const lw_regex *regex = lw_regex_parse(build, flaw, pattern);
    if (*flaw) {
        return (lw_dfa){0};
    }
    nfa n = {.build = build};
    add_node(&n, (nfa_node){LW_REGEX_SEQUENCE, any.set, .next = MATCH});
    uint32_t start = emit(&n, regex, MATCH);
    if (!is_anchored(regex)) {
        start = emit_repeat(&n, &(lw_regex){LW_REGEX_REPEAT, .last = &any, .most = SIZE_MAX}, start);
    }
    n.pending = lw_build_scratch(build, n.count, sizeof *n.pending);
    n.reached = lw_build_scratch(build, n.count + 1, sizeof *n.reached);
    begin_closure(&n);
    visit(&n, start);
    (void)end_closure(&n, true, false);
    n.reached[n.reached_count++] = LW_NEVER; /* no later state is the first, where ^ holds */

    lw_interner subsets = {0};
    lw_intern(build, &subsets, n.reached, n.reached_count * sizeof *n.reached);
    lw_dfa dfa = {0};
    for (; dfa.count < subsets.count; dfa.count++) {
        if (n.count >= MOST_NODES || dfa.count == LW_MOST_DFA_STATES) {
            *flaw = "too many states";
            return (lw_dfa){0};
        }
        dfa.states = lw_build_grow(build, dfa.states, dfa.count, sizeof *dfa.states);
        fill_state(&dfa.states[dfa.count], &n, &subsets, dfa.count);
    }
    return dfa;
}
