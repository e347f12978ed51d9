/* A formula in MathML or in Word's markup, on one line, as it would be typed: (1)/(2), x^(2), √(y). */
#ifndef LW_DOCUMENT_FORMULA_H
#define LW_DOCUMENT_FORMULA_H

#include "document/writer.h"

enum {
    LW_FORMULA_DEPTH = 32, /* deeper parts get no brackets */
    LW_SIGN_BYTES = 8
};

typedef struct lw_formula_part {
    char name[12];
    size_t children;
    size_t owed_bytes; /* before its opening */
    bool has_text;
    char closing[LW_SIGN_BYTES];
    char signs[3][LW_SIGN_BYTES]; /* that Word's properties give: an opening, a closing and a separator */
} lw_formula_part;

/* Starts zeroed. */
typedef struct lw_formula {
    size_t depth; /* 0 outside one */
    lw_formula_part parts[LW_FORMULA_DEPTH];
    lw_phrase owed; /* the openings of parts that have no text yet */
} lw_formula;

/* Give these every element. They do nothing outside a formula. `value` is Word's attribute `val`, or NULL. */
void lw_formula_start(lw_formula *formula, const char *name, const char *value);
void lw_formula_end(lw_formula *formula, lw_writer *writer);

/* For text within one. */
void lw_formula_write(lw_formula *formula, lw_writer *writer, const char *text, size_t length);

#endif
