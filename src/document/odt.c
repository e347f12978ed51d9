/* OpenDocument text: the body with its changes accepted, and its notes where they are called. */
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "document/formula.h"
#include "document/numbering.h"
#include "document/styles.h"
#include "document/symbols.h"
#include "document/unpack.h"
#include "document/xml.h"

#define OUTLINE "\n" /* the name of the headings' numbering, which no style can have */

/* Changes that were made, comments, pictures, and what is there only to make an index from. */
#define UNSEEN                                                                                               \
    " tracked-changes annotation binary-data note-citation number master-styles table-of-content-source "    \
    "alphabetical-index-source illustration-index-source table-index-source bibliography-source "

#define SPANS " p h span "

enum {
    MOST_REPEATS = 256
};

enum {
    POSITION,
    STRIKE,
    DISPLAY,
    FONT
};

static const char *const properties[] = {[POSITION] = "text-position",
                                         [STRIKE] = "text-line-through-style",
                                         [DISPLAY] = "display",
                                         [FONT] = "font-name"};

typedef struct open_document {
    lw_conversion *conversion;
    lw_writer *writer;
    const lw_package *package;
    json_t *styles; /* "list" names a paragraph's numbering, and the others are those of `properties` */
    json_t *counts; /* as styles: "next" is the number with which a list of that id would go on */
    json_t *count;  /* that of the outermost list */
    lw_numberings numberings;
    json_t *style; /* these two are being defined */
    lw_numbering *numbering;

    bool is_in_body;
    bool is_in_note;
    size_t paragraphs; /* that are open */
    size_t depth;      /* of lists */
    lw_numbering *lists[LW_LIST_LEVELS];
    bool is_item_due; /* the next paragraph begins one */
    size_t owed_cells;
    lw_formula formula;
} open_document;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static size_t level_of(size_t depth)
{
    return lw_min(lw_max(depth, 1), LW_LIST_LEVELS) - 1;
}

static size_t count_of(const lw_xml *xml, const char *name)
{
    return lw_min((size_t)lw_attribute_number(lw_xml_attribute(xml, name), 1), MOST_REPEATS);
}

static lw_status on_manifest(void *user, lw_xml *xml)
{
    const open_document *d = user;
    const char *type = lw_xml_attribute(xml, "media-type");
    if (type && strcmp(or_empty(lw_xml_attribute(xml, "full-path")), "/") == 0 && !strstr(type, ".text")) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: this is a spreadsheet, a presentation or a drawing; save it as a PDF or as CSV",
                       d->conversion->name);
    }
    return lw_xml_starts(xml, "encryption-data") ? lw_refuse_encrypted(d->conversion) : LW_OK;
}

static void define_level(lw_numbering *numbering, const lw_xml *xml)
{
    size_t index = level_of(count_of(xml, "level"));
    lw_list_level *level = &numbering->levels[index];
    const char *format = lw_xml_attribute(xml, "num-format");
    level->format = (char)(!format ? '-' : strchr("aAiI", *format) ? *format : '1');
    level->start = lw_attribute_number(lw_xml_attribute(xml, "start-value"), 1);
    lw_numbering_restart(numbering, index, level->start);

    lw_phrase pattern = lw_phrase_of("%s", or_empty(lw_xml_attribute(xml, "num-prefix")));
    for (size_t i = index + 1 - lw_min(count_of(xml, "display-levels"), index + 1); i <= index; i++) {
        if (numbering->levels[i].format) {
            pattern = lw_phrase_of("%s%%%zu%s", pattern.text, i + 1, i < index ? "." : "");
        }
    }
    pattern = lw_phrase_of("%s%s", pattern.text, or_empty(lw_xml_attribute(xml, "num-suffix")));
    lw_list_level_set_pattern(level, level->format ? pattern.text : "");
}

static lw_status define(open_document *d, const lw_xml *xml)
{
    const char *document = d->conversion->name;
    if (lw_xml_starts(xml, "list-style") || lw_xml_starts(xml, "outline-style")) {
        const char *name = *xml->name == 'o' ? OUTLINE : lw_xml_attribute(xml, "name");
        d->style = NULL;
        return lw_numberings_add(&d->numbering, &d->numberings, name, document);
    }
    if (lw_xml_starts(xml, "style")) {
        LW_TRY(lw_style_add(&d->style, d->styles, lw_xml_attribute(xml, "name"), document));
        LW_TRY(lw_style_set(d->style, "parent", lw_xml_attribute(xml, "parent-style-name")));
        return lw_style_set(d->style, "list", lw_xml_attribute(xml, "list-style-name"));
    }
    if (d->numbering && lw_xml_attribute(xml, "level") && strstr(xml->name, "-level-style")) {
        define_level(d->numbering, xml);
    }
    for (size_t i = 0; i < LW_COUNT(properties) && lw_xml_starts(xml, "text-properties"); i++) {
        LW_TRY(lw_style_set(d->style, properties[i], lw_xml_attribute(xml, properties[i])));
    }
    d->style = lw_xml_ends(xml, "style") ? NULL : d->style;
    return LW_OK;
}

static lw_looks looks_of(const open_document *d, const lw_xml *xml)
{
    const char *values[LW_COUNT(properties)];
    for (size_t i = 0; i < LW_COUNT(properties); i++) {
        values[i] = or_empty(lw_style_get(d->styles, lw_xml_attribute(xml, "style-name"), properties[i]));
    }
    bool is_raised = strncmp(values[POSITION], "super", strlen("super")) == 0 ||
                     lw_attribute_number(values[POSITION], 0) > 0;
    bool is_lowered = strncmp(values[POSITION], "sub", strlen("sub")) == 0 || *values[POSITION] == '-';
    return (is_raised ? LW_RAISED : 0) | (is_lowered ? LW_LOWERED : 0) |
           (*values[STRIKE] && strcmp(values[STRIKE], "none") != 0 ? LW_STRUCK : 0) |
           (strcmp(values[DISPLAY], "none") == 0 ? LW_HIDDEN : 0) | lw_looks_of_font(values[FONT]);
}

static lw_status begin_list(open_document *d, const lw_xml *xml)
{
    lw_numbering *outer = d->depth > 0 ? d->lists[level_of(d->depth)] : NULL;
    lw_numbering *own = lw_numberings_find(&d->numberings, lw_xml_attribute(xml, "style-name"));
    size_t level = level_of(++d->depth);
    d->lists[level] = own ? own : outer;
    bool goes_on = lw_xml_attribute(xml, "continue-list") ||
                   strcmp(or_empty(lw_xml_attribute(xml, "continue-numbering")), "true") == 0;
    for (size_t i = level; own && own != outer && !goes_on && i < LW_LIST_LEVELS; i++) {
        lw_numbering_restart(own, i, own->levels[i].start);
    }
    lw_write_gap(d->writer, level > 0 ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    if (d->depth > 1 || !own) {
        return LW_OK;
    }
    /* Another list of the same style may have come between. */
    const char *next = lw_style_get(d->counts, lw_xml_attribute(xml, "continue-list"), "next");
    if (next && lw_attribute_number(next, 1) != own->levels[0].next) {
        lw_numbering_restart(own, 0, lw_attribute_number(next, 1));
    }
    return lw_style_add(&d->count, d->counts, lw_xml_attribute(xml, "id"), d->conversion->name);
}

static lw_status end_list(open_document *d)
{
    d->is_item_due = false;
    if (--d->depth > 0 || !d->lists[0]) {
        return LW_OK;
    }
    return lw_style_set(d->count, "next", lw_phrase_of("%ld", d->lists[0]->levels[0].next).text);
}

/* An object may as well be a chart, which has no element of a formula. */
static lw_status on_object(void *user, lw_xml *xml)
{
    open_document *d = user;
    if (xml->event == LW_XML_START) {
        lw_formula_start(&d->formula, xml->name, NULL);
        xml->skips = d->formula.depth == 0;
    } else if (xml->event == LW_XML_END) {
        lw_formula_end(&d->formula, d->writer);
    } else if (d->formula.depth > 0) {
        lw_formula_write(&d->formula, d->writer, xml->name, strlen(xml->name));
    }
    return LW_OK;
}

static lw_status read_object(open_document *d, const char *address)
{
    const char *folder = address + strspn(address, "./");
    lw_phrase part = lw_phrase_of("%.*s/content.xml", (int)strcspn(folder, "/"), folder);
    return lw_xml_read(d->conversion, d->package, part.text, false, on_object, d);
}

static void begin_paragraph(open_document *d, const lw_xml *xml)
{
    d->paragraphs++;
    if (d->is_in_note) {
        lw_write_gap(d->writer, LW_GAP_SPACE);
        return;
    }
    const char *list = lw_style_get(d->styles, lw_xml_attribute(xml, "style-name"), "list");
    size_t level = level_of(d->depth);
    lw_numbering *numbering = d->lists[level] ? d->lists[level] : lw_numberings_find(&d->numberings, list);
    numbering = d->is_item_due ? numbering : NULL;
    lw_write_gap(d->writer, d->depth > 0 ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    if (lw_xml_starts(xml, "h")) {
        lw_begin_heading(d->writer, count_of(xml, "outline-level"), true);
        if (d->depth == 0 && (!list || *list) && !lw_xml_attribute(xml, "is-list-header")) {
            numbering = lw_numberings_find(&d->numberings, OUTLINE);
            level = level_of(count_of(xml, "outline-level"));
        }
    }
    if (numbering || d->is_item_due) {
        lw_write_marker(d->writer, level, numbering ? lw_numbering_next(numbering, level).text : "-");
    }
    d->is_item_due = false;
}

static void start_in_paragraph(open_document *d, const lw_xml *xml)
{
    if (lw_xml_starts(xml, "s")) {
        for (size_t i = count_of(xml, "c"); i > 0; i--) {
            lw_write_verbatim(d->writer, " ", 1);
        }
    } else if (lw_xml_starts(xml, "tab")) {
        lw_write_verbatim(d->writer, "\t", 1);
    } else if (lw_xml_starts(xml, "line-break")) {
        lw_write_gap(d->writer, LW_GAP_LINE);
    } else if (lw_xml_starts(xml, "note")) {
        lw_end_title(d->writer);
        lw_write_string(d->writer, " [note:");
        d->is_in_note = true;
    } else if (lw_xml_starts(xml, "text-box")) {
        lw_begin_box(d->writer);
    }
}

static lw_status start_element(open_document *d, const lw_xml *xml)
{
    if (lw_is_listed(xml->name, SPANS)) {
        lw_begin_span(d->writer, looks_of(d, xml));
    }
    if (lw_is_listed(xml->name, " p h ")) {
        begin_paragraph(d, xml);
    } else if (lw_xml_starts(xml, "list")) {
        return begin_list(d, xml);
    } else if (lw_xml_starts(xml, "object") && lw_xml_attribute(xml, "href")) {
        return read_object(d, lw_xml_attribute(xml, "href"));
    } else if (lw_xml_starts(xml, "list-item")) {
        size_t level = level_of(d->depth);
        if (d->lists[level] && lw_xml_attribute(xml, "start-value")) {
            lw_numbering_restart(d->lists[level], level,
                                 lw_attribute_number(lw_xml_attribute(xml, "start-value"), 1));
        }
        d->is_item_due = true;
    } else if (lw_xml_starts(xml, "table")) {
        lw_begin_table(d->writer);
    } else if (lw_is_listed(xml->name, " table-cell covered-table-cell ")) {
        for (d->owed_cells++; d->owed_cells > 0; d->owed_cells--) {
            lw_begin_cell(d->writer);
        }
        d->owed_cells = lw_max(count_of(xml, "number-columns-repeated"), 1) - 1;
    } else {
        start_in_paragraph(d, xml);
    }
    return LW_OK;
}

static lw_status end_element(open_document *d, const lw_xml *xml)
{
    if (lw_is_listed(xml->name, SPANS)) {
        lw_end_span(d->writer);
    }
    if (lw_is_listed(xml->name, " p h ")) {
        d->paragraphs--;
        if (!d->is_in_note) {
            lw_end_heading(d->writer);
            lw_write_gap(d->writer, LW_GAP_LINE);
            lw_drop_marker(d->writer);
        }
    } else if (lw_xml_ends(xml, "list")) {
        return end_list(d);
    } else if (lw_xml_ends(xml, "text-box")) {
        lw_end_box(d->writer);
    } else if (lw_xml_ends(xml, "table")) {
        lw_end_table(d->writer);
    } else if (lw_xml_ends(xml, "table-row")) {
        lw_end_row(d->writer);
        d->owed_cells = 0;
    } else if (lw_xml_ends(xml, "note")) {
        lw_write_string(d->writer, "]");
        d->is_in_note = false;
    }
    return LW_OK;
}

/* A picture's title and description are in no line of the text. */
static bool is_unseen(const lw_xml *xml)
{
    return lw_is_listed(xml->name, UNSEEN) || lw_xml_has_prefix(xml, "svg") ||
           (lw_xml_starts(xml, "section") && strcmp(or_empty(lw_xml_attribute(xml, "display")), "none") == 0);
}

static lw_status on_content(void *user, lw_xml *xml)
{
    open_document *d = user;
    if (xml->event != LW_XML_TEXT && strcmp(xml->name, "body") == 0) {
        d->is_in_body = d->is_in_body || xml->event == LW_XML_START;
    } else if (xml->event == LW_XML_START && is_unseen(xml)) {
        xml->skips = true;
    } else if (!d->is_in_body) {
        return define(d, xml);
    } else if (xml->event == LW_XML_TEXT) {
        lw_write_words(d->writer, xml->name, d->paragraphs > 0 ? strlen(xml->name) : 0);
    } else {
        return (xml->event == LW_XML_START ? start_element : end_element)(d, xml);
    }
    return LW_OK;
}

lw_status lw_convert_odt(lw_conversion *c, const lw_package *package)
{
    open_document d = {c, &c->writer, package, json_object(), .counts = json_object()};
    lw_status status = lw_xml_read(c, package, "META-INF/manifest.xml", false, on_manifest, &d);
    status = status == LW_OK ? lw_xml_read(c, package, "styles.xml", false, on_content, &d) : status;
    status = status == LW_OK ? lw_xml_read(c, package, "content.xml", true, on_content, &d) : status;
    json_decref(d.styles);
    json_decref(d.counts);
    lw_numberings_free(&d.numberings);
    return status;
}
