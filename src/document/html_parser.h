/* libxml2's HTML parser, which builds no tree here, and so takes fixed memory. */
#ifndef LW_DOCUMENT_HTML_PARSER_H
#define LW_DOCUMENT_HTML_PARSER_H

#include "document/formats.h"

/* Names are in small letters. `attributes` has names and values in turn, and is for lw_html_attribute(). */
typedef struct lw_html_visitor {
    lw_status (*start)(void *user, const char *name, const char *const *attributes);
    lw_status (*end)(void *user, const char *name);
    lw_status (*text)(void *user, const char *text, size_t length);

    /* Gives UTF-8, and a length of 0 at the end. */
    lw_status (*read)(const char **text, size_t *length, void *user);
    void *user;
} lw_html_visitor;

lw_status lw_html_parse(lw_conversion *c, const lw_html_visitor *visitor);

/* NULL if there is none. */
const char *lw_html_attribute(const char *const *attributes, const char *name);

#endif
