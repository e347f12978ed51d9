#include "document/html_parser.h"

#include <string.h>

#include <libxml/HTMLparser.h>

#include "base/error.h"
#include "base/numbers.h"
#include "document/xml.h"

enum {
    MOST_DEPTH = 10000
};

typedef struct html_parsing {
    lw_conversion *conversion;
    const lw_html_visitor *visitor;
    lw_status status; /* after a failure, the parser is told that its input has ended */
    const char *piece;
    size_t left;
    size_t depth;
} html_parsing;

static html_parsing *parsing_of(void *context)
{
    return ((htmlParserCtxtPtr)context)->_private;
}

static int read_bytes(void *user, char *out, int room)
{
    html_parsing *p = user;
    if (p->status == LW_OK && p->left == 0) {
        p->status = p->visitor->read(&p->piece, &p->left, p->visitor->user);
    }
    size_t count = lw_min(p->left, (size_t)room);
    p->status = p->status == LW_OK ? lw_conversion_advance(p->conversion, count) : p->status;
    if (p->status != LW_OK || count == 0) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = (char)(p->piece[i] ? p->piece[i] : ' '); /* a NUL could end the parsing */
    }
    p->piece += count;
    p->left -= count;
    return (int)count;
}

static void on_start(void *context, const xmlChar *name, const xmlChar **attributes)
{
    html_parsing *p = parsing_of(context);
    if (++p->depth > MOST_DEPTH && p->status == LW_OK) {
        p->status = LW_FAIL(LW_ERROR_FORMAT, "%s: its elements are nested more than %d deep",
                            p->conversion->name, MOST_DEPTH);
    }
    if (p->status == LW_OK) {
        p->status = p->visitor->start(p->visitor->user, (const char *)name, (const char *const *)attributes);
    }
}

static void on_end(void *context, const xmlChar *name)
{
    html_parsing *p = parsing_of(context);
    p->depth -= p->depth > 0;
    p->status = p->status == LW_OK ? p->visitor->end(p->visitor->user, (const char *)name) : p->status;
}

static void on_text(void *context, const xmlChar *text, int length)
{
    html_parsing *p = parsing_of(context);
    if (p->status == LW_OK) {
        p->status = p->visitor->text(p->visitor->user, (const char *)text, (size_t)length);
    }
}

lw_status lw_html_parse(lw_conversion *c, const lw_html_visitor *visitor)
{
    lw_xml_prepare();
    html_parsing p = {c, .visitor = visitor};
    htmlParserCtxtPtr context = htmlNewParserCtxt();
    if (!context) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to parse it", c->name);
    }
    *context->sax = (htmlSAXHandler){.startElement = on_start,
                                     .endElement = on_end,
                                     .characters = on_text,
                                     .ignorableWhitespace = on_text};
    context->_private = &p;
    xmlFreeDoc(htmlCtxtReadIO(context, read_bytes, NULL, &p, NULL, "UTF-8",
                              HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR |
                                  HTML_PARSE_NOWARNING | HTML_PARSE_IGNORE_ENC));
    bool has_stopped = context->disableSAX || context->errNo == XML_ERR_NO_MEMORY || p.left > 0;
    htmlFreeParserCtxt(context);
    LW_TRY(p.status);
    return has_stopped ? lw_refuse_damaged(c, "its markup cannot be parsed to its end") : LW_OK;
}

const char *lw_html_attribute(const char *const *attributes, const char *name)
{
    for (; attributes && attributes[0]; attributes += 2) {
        if (strcmp(attributes[0], name) == 0) {
            return attributes[1] ? attributes[1] : "";
        }
    }
    return NULL;
}
