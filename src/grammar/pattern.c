#include "grammar/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MOST_COUNT = 1 << 20,
    NO_CODE = LW_LAST_CODE + 1 /* for a class, such as \d */
};

typedef struct pattern_reader {
    lw_build *build;
    const char *at;
    const char *end;
    const char *flaw;
} pattern_reader;

static const lw_code_span digits[] = {{'0', '9'}};
static const lw_code_span word_letters[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
static const lw_code_span line_ends[] = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
static const lw_code_span spaces[] = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                                      {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                                      {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};

/* The rest of the pattern is passed over. */
static void refuse(pattern_reader *p, const char *flaw)
{
    p->flaw = p->flaw ? p->flaw : flaw;
    p->at = p->end;
}

static bool comes(const pattern_reader *p, const char *text)
{
    return (size_t)(p->end - p->at) >= strlen(text) && memcmp(p->at, text, strlen(text)) == 0;
}

static bool pass(pattern_reader *p, const char *text)
{
    bool is_there = comes(p, text);
    p->at += is_there ? strlen(text) : 0;
    return is_there;
}

static uint32_t next_code(pattern_reader *p)
{
    if (p->at == p->end) {
        refuse(p, "an unfinished escape or class");
        return 0;
    }
    uint32_t code = lw_utf8_code(p->at);
    p->at += lw_utf8_length(*p->at);
    return code;
}

static void add_range(pattern_reader *p, lw_code_set *set, uint32_t first, uint32_t last)
{
    set->ranges = lw_build_grow(p->build, set->ranges, set->count, sizeof *set->ranges);
    set->ranges[set->count++] = (lw_code_span){first, last};
}

/* The ranges are sorted by their starts, and may overlap. */
static void add_ranges(pattern_reader *p, lw_code_set *set, const lw_code_span *ranges, size_t count,
                       bool inverts)
{
    uint32_t next = 0;
    for (size_t i = 0; i < count; i++) {
        if (inverts && ranges[i].first > next) {
            add_range(p, set, next, ranges[i].first - 1);
        } else if (!inverts && ranges[i].last >= next) {
            add_range(p, set, (uint32_t)lw_max(next, ranges[i].first), ranges[i].last);
        }
        next = (uint32_t)lw_max(next, ranges[i].last + 1);
    }
    if (inverts && next <= LW_LAST_CODE) {
        add_range(p, set, next, LW_LAST_CODE);
    }
}

/* Of Unicode's properties, the general categories by their short names. */
static void add_category(pattern_reader *p, lw_code_set *set, bool inverts)
{
    const char *name = p->at + 1;
    const char *end = comes(p, "{") ? memchr(name, '}', (size_t)(p->end - name)) : NULL;
    size_t length = end ? (size_t)(end - name) : 0;
    lw_code_set found = {0};
    lw_build_spend(p->build, LW_LAST_CODE);
    for (uint32_t code = 0; code <= LW_LAST_CODE && length >= 1 && length <= 2; code++) {
        if (memcmp(utf8proc_category_string((int32_t)code), name, length) != 0) {
            continue;
        }
        if (found.count > 0 && found.ranges[found.count - 1].last + 1 == code) {
            found.ranges[found.count - 1].last = code;
        } else {
            add_range(p, &found, code, code);
        }
    }
    if (found.count == 0) {
        refuse(p, "a Unicode property other than a general category");
        return;
    }
    p->at = end + 1;
    add_ranges(p, set, found.ranges, found.count, inverts);
}

static uint32_t read_hex(pattern_reader *p, size_t count)
{
    char text[8] = "";
    for (size_t i = 0; i < count; i++) {
        if (p->at == p->end || !isxdigit((unsigned char)*p->at)) {
            refuse(p, "an escape with too few digits");
            return 0;
        }
        text[i] = *p->at++;
    }
    return (uint32_t)strtoul(text, NULL, 16);
}

/* After the backslash. A class goes into the set. */
static uint32_t read_escape(pattern_reader *p, lw_code_set *set)
{
    static const char letters[] = "tnvfr";
    uint32_t code = next_code(p);
    bool inverts = code < 'a';
    switch (code) {
    case 'd':
    case 'D':
        add_ranges(p, set, digits, LW_COUNT(digits), inverts);
        return NO_CODE;
    case 'w':
    case 'W':
        add_ranges(p, set, word_letters, LW_COUNT(word_letters), inverts);
        return NO_CODE;
    case 's':
    case 'S':
        add_ranges(p, set, spaces, LW_COUNT(spaces), inverts);
        return NO_CODE;
    case 'p':
    case 'P':
        add_category(p, set, inverts);
        return NO_CODE;
    case 'x':
        return read_hex(p, 2);
    case 'u':
        return read_hex(p, 4);
    case '0':
        return 0;
    default:
        break;
    }
    if (code >= 0x80 || !isalnum((int)code)) {
        return code;
    }
    const char *letter = strchr(letters, (int)code);
    if (!letter) {
        refuse(p, "a word boundary, a backreference or an unknown escape");
    }
    return letter ? '\t' + (uint32_t)(letter - letters) : 0;
}

static uint32_t read_code(pattern_reader *p, lw_code_set *set)
{
    return pass(p, "\\") ? read_escape(p, set) : next_code(p);
}

static int compare_ranges(const void *one, const void *other)
{
    uint32_t a = ((const lw_code_span *)one)->first;
    uint32_t b = ((const lw_code_span *)other)->first;
    return (a > b) - (a < b);
}

/* After the bracket. */
static void read_class(pattern_reader *p, lw_code_set *out)
{
    bool inverts = pass(p, "^");
    lw_code_set set = {0};
    while (!p->flaw && !pass(p, "]")) {
        uint32_t first = read_code(p, &set);
        if (first == NO_CODE) {
            continue;
        }
        uint32_t last = !comes(p, "-]") && pass(p, "-") ? read_code(p, &set) : first;
        if (last == NO_CODE) {
            add_range(p, &set, '-', '-');
            last = first;
        }
        if (last < first) {
            refuse(p, "a range that runs backwards");
        }
        add_range(p, &set, first, last);
    }
    if (set.count > 0) {
        qsort(set.ranges, set.count, sizeof *set.ranges, compare_ranges);
    }
    add_ranges(p, out, set.ranges, set.count, inverts);
}

static lw_regex *make(pattern_reader *p, lw_regex_kind kind)
{
    lw_regex *regex = lw_build_alloc(p->build, 1, sizeof *regex);
    regex->kind = kind;
    return regex;
}

static lw_regex *read_choice(pattern_reader *p);

static lw_regex *read_group(pattern_reader *p)
{
    if (comes(p, "?=") || comes(p, "?!") || comes(p, "?<=") || comes(p, "?<!")) {
        refuse(p, "a lookahead or a lookbehind");
    } else if (pass(p, "?<") || pass(p, "?P<")) {
        while (!p->flaw && next_code(p) != '>') {
            lw_build_spend(p->build, 1);
        }
    } else if (!pass(p, "?:") && comes(p, "?")) {
        refuse(p, "a group with flags");
    }
    lw_regex *inner = read_choice(p);
    if (!pass(p, ")")) {
        refuse(p, "a group that is not closed");
    }
    return inner;
}

static lw_regex *read_atom(pattern_reader *p)
{
    if (pass(p, "(")) {
        return read_group(p);
    }
    lw_regex *atom = make(p, LW_REGEX_SET);
    if (comes(p, "*") || comes(p, "+") || comes(p, "?")) {
        refuse(p, "a repetition of nothing");
    } else if (pass(p, "^")) {
        atom->kind = LW_REGEX_START;
    } else if (pass(p, "$")) {
        atom->kind = LW_REGEX_END;
    } else if (pass(p, ".")) {
        add_ranges(p, &atom->set, line_ends, LW_COUNT(line_ends), true);
    } else if (pass(p, "[")) {
        read_class(p, &atom->set);
    } else {
        uint32_t code = read_code(p, &atom->set);
        if (code != NO_CODE) {
            add_range(p, &atom->set, code, code);
        }
    }
    return atom;
}

static size_t read_count(pattern_reader *p, size_t absent)
{
    const char *start = p->at;
    size_t count = 0;
    while (p->at < p->end && isdigit((unsigned char)*p->at)) {
        count = lw_min(MOST_COUNT, 10 * count + (size_t)(*p->at++ - '0'));
    }
    return p->at > start ? count : absent;
}

/* A brace that opens no counts is a character. */
static bool read_counts(size_t *least, size_t *most, pattern_reader *p)
{
    *least = comes(p, "+");
    *most = comes(p, "?") ? 1 : SIZE_MAX;
    if (pass(p, "*") || pass(p, "+") || pass(p, "?")) {
        return true;
    }
    const char *start = p->at;
    *least = pass(p, "{") ? read_count(p, SIZE_MAX) : SIZE_MAX;
    *most = pass(p, ",") ? read_count(p, SIZE_MAX) : *least;
    if (*least != SIZE_MAX && pass(p, "}")) {
        return true;
    }
    p->at = start;
    return false;
}

static lw_regex *read_repeat(pattern_reader *p)
{
    lw_regex *atom = read_atom(p);
    size_t least = 0;
    size_t most = 0;
    if (!read_counts(&least, &most, p)) {
        return atom;
    }
    (void)pass(p, "?"); /* laziness does not change whether there is a match */
    if (least > most) {
        refuse(p, "counts that run backwards");
    }
    lw_regex *repeat = make(p, LW_REGEX_REPEAT);
    *repeat = (lw_regex){LW_REGEX_REPEAT, .last = atom, .least = least, .most = most};
    return repeat;
}

static void add_part(lw_regex *parent, lw_regex *part)
{
    part->previous = parent->last;
    parent->last = part;
}

static lw_regex *read_choice(pattern_reader *p)
{
    lw_build_enter(p->build);
    lw_regex *choice = make(p, LW_REGEX_CHOICE);
    do {
        lw_regex *sequence = make(p, LW_REGEX_SEQUENCE);
        while (p->at < p->end && !comes(p, "|") && !comes(p, ")")) {
            add_part(sequence, read_repeat(p));
        }
        add_part(choice, sequence);
    } while (pass(p, "|"));
    lw_build_leave(p->build);
    return choice;
}

const lw_regex *lw_regex_parse(lw_build *build, const char **flaw, lw_string pattern)
{
    pattern_reader p = {build, pattern.text, .end = pattern.text + pattern.length};
    const lw_regex *regex = read_choice(&p);
    *flaw = p.at < p.end ? "a group that was not opened" : p.flaw;
    return regex;
}
