#include "document/xml.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "document/unpack.h"

void lw_xml_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
}

static int read_bytes(void *user, char *out, int room)
{
    lw_xml *xml = user;
    ssize_t got = lw_file_part_read(out, &xml->rest, (size_t)room);
    if (xml->status == LW_OK) {
        xml->status = got < 0 ? LW_FAIL(LW_ERROR_IO, "%s: %s", xml->conversion->name, strerror(errno))
                              : lw_conversion_advance(xml->conversion, (size_t)got);
    }
    return xml->status == LW_OK ? (int)got : 0; /* libxml2 would print a failure */
}

static lw_status visit_node(lw_xml *xml, lw_xml_fn visit, void *user, int *skipped_depth)
{
    int type = xmlTextReaderNodeType(xml->reader);
    int depth = xmlTextReaderDepth(xml->reader);
    if (depth > *skipped_depth) {
        return LW_OK;
    }
    *skipped_depth = INT_MAX;
    bool is_text = type == XML_READER_TYPE_TEXT || type == XML_READER_TYPE_CDATA ||
                   type == XML_READER_TYPE_WHITESPACE || type == XML_READER_TYPE_SIGNIFICANT_WHITESPACE;
    xml->name = (const char *)(is_text ? xmlTextReaderConstValue : xmlTextReaderConstLocalName)(xml->reader);
    xml->event = is_text ? LW_XML_TEXT : type == XML_READER_TYPE_ELEMENT ? LW_XML_START : LW_XML_END;
    xml->skips = false;
    if (!xml->name || (xml->event == LW_XML_END && type != XML_READER_TYPE_END_ELEMENT)) {
        return LW_OK;
    }
    LW_TRY(visit(user, xml));
    if (xml->event == LW_XML_START && xmlTextReaderIsEmptyElement(xml->reader) == 1) {
        xml->event = LW_XML_END;
        return visit(user, xml);
    }
    *skipped_depth = xml->skips ? depth : INT_MAX;
    return LW_OK;
}

static lw_status visit_all(lw_xml *xml, const char *part, lw_xml_fn visit, void *user)
{
    int skipped_depth = INT_MAX;
    int result = 0;
    while ((result = xmlTextReaderRead(xml->reader)) == 1 && xml->status == LW_OK) {
        LW_TRY(visit_node(xml, visit, user, &skipped_depth));
    }
    LW_TRY(xml->status);
    const xmlError *error = xmlGetLastError();
    const char *cause = error && error->message ? error->message : "it is not XML";
    lw_phrase fault = lw_phrase_of("in %.60s: %.*s", part, (int)strcspn(cause, "\n"), cause);
    return result == 0 ? LW_OK : lw_refuse_damaged(xml->conversion, fault.text);
}

lw_status lw_xml_read(lw_conversion *c, const lw_package *package, const char *part, bool is_needed,
                      lw_xml_fn visit, void *user)
{
    lw_xml xml = {.conversion = c};
    if (!lw_package_find(&xml.rest, package, part)) {
        return is_needed ? lw_refuse_damaged(c, lw_phrase_of("it lacks %s", part).text) : LW_OK;
    }
    lw_xml_prepare();
    xmlResetLastError();
    xml.reader = xmlReaderForIO(read_bytes, NULL, &xml, NULL, NULL,
                                XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    lw_status status = xml.reader ? visit_all(&xml, part, visit, user)
                                  : LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to parse it", c->name);
    xmlFreeTextReader(xml.reader);
    return status;
}

bool lw_xml_starts(const lw_xml *xml, const char *name)
{
    return xml->event == LW_XML_START && strcmp(xml->name, name) == 0;
}

bool lw_xml_ends(const lw_xml *xml, const char *name)
{
    return xml->event == LW_XML_END && strcmp(xml->name, name) == 0;
}

bool lw_xml_has_prefix(const lw_xml *xml, const char *prefix)
{
    return xmlStrEqual(xmlTextReaderConstPrefix(xml->reader), (const xmlChar *)prefix) != 0;
}

const char *lw_xml_attribute(const lw_xml *xml, const char *name)
{
    const xmlNode *node = xml->event == LW_XML_START ? xmlTextReaderCurrentNode(xml->reader) : NULL;
    for (const xmlAttr *at = node ? node->properties : NULL; at; at = at->next) {
        if (strcmp((const char *)at->name, name) == 0) {
            return at->children && at->children->type == XML_TEXT_NODE ? (const char *)at->children->content
                                                                       : "";
        }
    }
    return NULL;
}

bool lw_is_listed(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = length > 0 ? strstr(list + 1, word) : NULL; at; at = strstr(at + 1, word)) {
        if (at[-1] == ' ' && at[length] == ' ') {
            return true;
        }
    }
    return false;
}
