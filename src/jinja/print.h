/* Values as text. What stands for a string's character, such as its escape, keeps that character's origin. */
#ifndef LW_JINJA_PRINT_H
#define LW_JINJA_PRINT_H

#include "jinja/value.h"

/* As Python's str(). */
jinja_text jinja_print(jinja_machine *m, jinja_value value);

/* The arguments of Python's json.dumps(). */
typedef struct jinja_json_style {
    bool ensure_ascii;
    bool sort_keys;
    const jinja_text *indent; /* NULL for a single line */
    jinja_text comma;
    jinja_text colon;
} jinja_json_style;

jinja_text jinja_print_json(jinja_machine *m, jinja_value value, const jinja_json_style *style);

/* With HTML's five characters escaped, unless the string is markup already. */
jinja_text jinja_print_html(jinja_machine *m, jinja_value string);

#endif
