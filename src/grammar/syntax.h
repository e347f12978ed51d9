/* How models write their calls of tools, and mark their reasoning. A chat template shows which way is its
 * model's. */
#ifndef LW_GRAMMAR_SYNTAX_H
#define LW_GRAMMAR_SYNTAX_H

#include "tokenizer/spelling.h"

/* Of a call's arguments. */
typedef enum lw_notation {
    LW_NOTATION_JSON,
    LW_NOTATION_XML,  /* <parameter=KEY>, and a string as it is or else JSON */
    LW_NOTATION_GEMMA /* JSON with bare keys, and <|"|> around strings as they are */
} lw_notation;

/* Calls are written as: opening before_name NAME after_name ARGUMENTS closing, then for each further one:
 * between NAME after_name ARGUMENTS closing, and then ending. All forms of a syntax have one `after_name`. */
typedef struct lw_call_form {
    const char *opening;
    const char *before_name;
    const char *after_name;
    const char *closing;
    const char *between; /* NULL if a reply has one call */
    const char *ending;
} lw_call_form;

enum {
    LW_CALL_FORMS = 3
};

typedef struct lw_call_syntax {
    const char *signs[2]; /* that a template's source has */
    lw_notation notation;
    bool opens_reply;                  /* no text can come before a call */
    lw_call_form forms[LW_CALL_FORMS]; /* the first is the template's; models write the others too */
} lw_call_syntax;

/* For a model that has none of its own. */
extern const lw_call_syntax lw_general_syntax;

/* NULL if the template has none that is known. */
const lw_call_syntax *lw_find_call_syntax(lw_string source);

typedef struct lw_thought_marks {
    const char *sign;
    const char *opening;
    const char *closing;
    const char *answer_opening; /* these two may be NULL */
    const char *answer_closing;
} lw_thought_marks;

/* NULL if the template knows of no reasoning. */
const lw_thought_marks *lw_find_thought_marks(lw_string source);

#endif
