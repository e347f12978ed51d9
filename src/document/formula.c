#include "document/formula.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "document/xml.h"

enum {
    OPENING,
    CLOSING,
    SEPARATOR
};

/* What stands around a part of a parent. Word names the parts, and MathML has them in an order. */
typedef struct part_rule {
    const char *parents;
    const char *child; /* a name, a digit for a place, or "" for any */
    const char *opening;
    const char *closing;
} part_rule;

static const part_rule rules[] = {
    {" f ", "num", "(", ")"},
    {" f ", "den", "/(", ")"},
    {" sSup sSubSup sPre nary ", "sup", "^(", ")"},
    {" sSub sSubSup sPre nary ", "sub", "_(", ")"},
    {" limUpp ", "lim", "^(", ")"},
    {" limLow ", "lim", "_(", ")"},
    {" rad ", "deg", "[", "]"},
    {" rad ", "e", "√(", ")"},
    {" nary func mr ", "e", " ", ""},
    {" eqArr ", "e", "", "; "},
    {" m ", "mr", "[", " ]"},

    {" mfrac mroot ", "0", "(", ")"},
    {" mfrac ", "1", "/(", ")"},
    {" mroot ", "1", "^(1/(", "))"},
    {" msup mover ", "1", "^(", ")"},
    {" msub msubsup munder munderover ", "1", "_(", ")"},
    {" msubsup munderover ", "2", "^(", ")"},
    {" mtable ", "", "[", " ]"},
    {" mtr ", "", " ", ""},
};

static void set_sign(char sign[LW_SIGN_BYTES], const char *text)
{
    (void)snprintf(sign, LW_SIGN_BYTES, "%.*s", (int)lw_utf8_fit(text, strlen(text), LW_UTF8_MAX_BYTES),
                   text);
}

static part_rule rule_for(const lw_formula_part *parent, const char *name)
{
    for (const part_rule *rule = rules; rule < rules + LW_COUNT(rules); rule++) {
        bool is_at = *rule->child == (char)('0' + lw_min(parent->children, 9));
        if (lw_is_listed(parent->name, rule->parents) &&
            (!*rule->child || is_at || strcmp(rule->child, name) == 0)) {
            return *rule;
        }
    }
    return (part_rule){.opening = "", .closing = ""};
}

/* Brackets, and the sign of a sum or an integral, are properties of a part, and no text of it. */
static void note_sign(lw_formula_part *part, const char *name, const char *value)
{
    static const char *const names[] = {
        [OPENING] = " begChr chr ", [CLOSING] = " endChr ", [SEPARATOR] = " sepChr "};
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        if (lw_is_listed(name, names[i])) {
            set_sign(part->signs[i], value);
        }
    }
}

static void owe(lw_formula *f, const char *text)
{
    if (strlen(f->owed.text) + strlen(text) < sizeof f->owed.text) {
        f->owed = lw_phrase_of("%s%s", f->owed.text, text);
    }
}

void lw_formula_start(lw_formula *f, const char *name, const char *value)
{
    if ((f->depth == 0 && !lw_is_listed(name, " oMath math ")) || ++f->depth > LW_FORMULA_DEPTH) {
        return;
    }
    lw_formula_part *part = &f->parts[f->depth - 1];
    *part = (lw_formula_part){.owed_bytes = strlen(f->owed.text), .signs = {"(", ")", "|"}};
    (void)snprintf(part->name, sizeof part->name, "%s", name);
    if (strcmp(name, "nary") == 0) {
        set_sign(part->signs[OPENING], "∫");
    }
    if (value && f->depth > 2) {
        note_sign(part - 2, name, value);
    }
    if (f->depth == 1 || strstr(name, "Pr")) {
        return;
    }

    lw_formula_part *parent = part - 1;
    part_rule rule = rule_for(parent, name);
    if (lw_is_listed(parent->name, " d nary ") && parent->children == 0) {
        owe(f, parent->signs[OPENING]);
        part->owed_bytes = strlen(f->owed.text);
    } else if (strcmp(parent->name, "d") == 0) {
        rule.opening = parent->signs[SEPARATOR];
    }
    parent->children++;
    owe(f, rule.opening);
    set_sign(part->closing, rule.closing);
    if (lw_is_listed(name, " msqrt mfenced ")) {
        owe(f, name[1] == 's' ? "√(" : "(");
    }
}

void lw_formula_end(lw_formula *f, lw_writer *writer)
{
    if (f->depth == 0 || f->depth-- > LW_FORMULA_DEPTH) {
        return;
    }
    const lw_formula_part *part = &f->parts[f->depth];
    if (part->has_text) {
        lw_write_string(writer, lw_is_listed(part->name, " d msqrt mfenced ") ? part->signs[CLOSING] : "");
        lw_write_string(writer, part->closing);
    } else {
        f->owed.text[part->owed_bytes] = '\0';
    }
}

void lw_formula_write(lw_formula *f, lw_writer *writer, const char *text, size_t length)
{
    bool is_text =
        f->depth > LW_FORMULA_DEPTH || lw_is_listed(f->parts[f->depth - 1].name, " t mi mn mo ms mtext ");
    if (length == 0 || !is_text) {
        return;
    }
    lw_write_string(writer, f->owed.text);
    *f->owed.text = '\0';
    for (size_t i = 0; i < lw_min(f->depth, LW_FORMULA_DEPTH); i++) {
        f->parts[i].has_text = true;
    }
    lw_write_words(writer, text, length);
}
