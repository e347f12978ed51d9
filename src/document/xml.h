/* XML as a row of starts, ends and texts, in fixed memory. Names are compared without their prefixes. No
 * entity of the document's own is expanded, and nothing is ever fetched. */
#ifndef LW_DOCUMENT_XML_H
#define LW_DOCUMENT_XML_H

#include <libxml/xmlreader.h>

#include "document/formats.h"

typedef enum lw_xml_event {
    LW_XML_START,
    LW_XML_END, /* an empty element has one too */
    LW_XML_TEXT
} lw_xml_event;

typedef struct lw_xml {
    lw_conversion *conversion;
    lw_file_part rest;
    xmlTextReaderPtr reader;
    lw_status status;
    lw_xml_event event;
    const char *name; /* or the text */
    bool skips;       /* set it at a start, and the next event is that element's end */
} lw_xml;

typedef lw_status (*lw_xml_fn)(void *user, lw_xml *xml);

/* Gives every event of a part of a package to `visit`. A part that is missing is damage if it `is_needed`. */
lw_status lw_xml_read(lw_conversion *c, const lw_package *package, const char *part, bool is_needed,
                      lw_xml_fn visit, void *user);

bool lw_xml_starts(const lw_xml *xml, const char *name);
bool lw_xml_ends(const lw_xml *xml, const char *name);

/* For a name that two vocabularies have. */
bool lw_xml_has_prefix(const lw_xml *xml, const char *prefix);

/* Of the element that has started: valid until the next event, or NULL. */
const char *lw_xml_attribute(const lw_xml *xml, const char *name);

/* Whether the word is in a list that has a space before and after each. */
bool lw_is_listed(const char *word, const char *list);

/* libxml2 needs this before threads use it. */
void lw_xml_prepare(void);

#endif
