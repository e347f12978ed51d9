/* A web page, or a chapter of an EPUB. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/numbers.h"
#include "document/formula.h"
#include "document/html_parser.h"
#include "document/numbering.h"
#include "document/xml.h"
#include "textfile/sniff.h"

enum {
    MOST_COLUMNS = 256 /* whose spans of rows are followed */
};

#define UNSEEN " script style template svg rp annotation annotation-xml "
#define PARAGRAPHS                                                                                           \
    " address article aside blockquote caption details dl fieldset figure footer form header hr main nav p " \
    "pre section table title "
#define LINES " br dd div dt figcaption legend li option summary "

typedef struct web_page {
    lw_writer *writer;
    lw_reader *reader;
    bool is_chapter;
    size_t unseen; /* the depth within an element that shows nothing */
    bool is_in_style;
    lw_css *css;
    lw_formula formula;
    size_t verbatim;
    size_t lists;
    lw_numbering numbering;

    size_t column;
    long spans[MOST_COLUMNS]; /* the rows to come that a cell above still covers */
    long owed_cells;
} web_page;

static size_t heading_level(const char *name)
{
    return name[0] == 'h' && name[1] >= '1' && name[1] <= '6' && !name[2] ? (size_t)(name[1] - '0') : 0;
}

static size_t list_level(const web_page *p)
{
    return lw_min(lw_max(p->lists, 1), LW_LIST_LEVELS) - 1;
}

static void begin_list(web_page *p, bool is_ordered, const char *const *attributes)
{
    lw_write_gap(p->writer, p->lists++ > 0 ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    const char *type = lw_html_attribute(attributes, "type");
    lw_list_level *level = &p->numbering.levels[list_level(p)];
    level->format = (char)(!is_ordered ? '-' : type && lw_is_among(*type, "aAiI") ? *type : '1');
    lw_list_level_set_pattern(level, lw_phrase_of("%%%zu.", list_level(p) + 1).text);
    lw_numbering_restart(&p->numbering, list_level(p),
                         lw_attribute_number(lw_html_attribute(attributes, "start"), 1));
}

static void begin_item(web_page *p, const char *value)
{
    if (value) {
        lw_numbering_restart(&p->numbering, list_level(p), lw_attribute_number(value, 1));
    }
    lw_write_marker(p->writer, list_level(p), lw_numbering_next(&p->numbering, list_level(p)).text);
}

/* Cells that a span covers stay empty, so that the others keep their columns. */
static void begin_cell(web_page *p, const char *const *attributes)
{
    for (; p->owed_cells > 0; p->owed_cells--) {
        lw_begin_cell(p->writer);
    }
    for (; p->column < MOST_COLUMNS && p->spans[p->column] > 0; p->column++) {
        lw_begin_cell(p->writer);
    }
    lw_begin_cell(p->writer);
    long columns = lw_attribute_number(lw_html_attribute(attributes, "colspan"), 1);
    p->owed_cells = (long)lw_min(lw_max((size_t)columns, 1), MOST_COLUMNS) - 1;
    for (long i = 0; i <= p->owed_cells && p->column < MOST_COLUMNS; i++) {
        p->spans[p->column++] = lw_attribute_number(lw_html_attribute(attributes, "rowspan"), 1);
    }
}

static void step_spans(web_page *p, bool ends_table)
{
    for (size_t i = 0; i < MOST_COLUMNS; i++) {
        p->spans[i] = ends_table ? 0 : p->spans[i] - (p->spans[i] > 0);
    }
    p->column = 0;
    p->owed_cells = 0;
}

static void write_gap_of(const web_page *p, const char *name)
{
    bool is_item = p->lists > 0 && strcmp(name, "p") == 0;
    if (is_item || lw_is_listed(name, LINES)) {
        lw_write_gap(p->writer, LW_GAP_LINE);
    } else if (lw_is_listed(name, PARAGRAPHS) || heading_level(name) > 0) {
        lw_write_gap(p->writer, LW_GAP_PARAGRAPH);
    }
}

/* The sign that many manuals put after each heading, as a link to it. */
static bool is_permalink(const char *name, const char *const *attributes)
{
    const char *class = lw_html_attribute(attributes, "class");
    return strcmp(name, "a") == 0 && class && strcmp(class, "headerlink") == 0;
}

static lw_looks looks_of(const web_page *p, const char *name, const char *const *attributes)
{
    return lw_css_looks(p->css, lw_html_attribute(attributes, "class"),
                        lw_html_attribute(attributes, "style")) |
           (strcmp(name, "sup") == 0 ? LW_RAISED : 0) | (strcmp(name, "sub") == 0 ? LW_LOWERED : 0) |
           (lw_is_listed(name, " del s strike ") ? LW_STRUCK : 0);
}

static lw_status on_start(void *user, const char *name, const char *const *attributes)
{
    web_page *p = user;
    if (p->unseen > 0 || lw_is_listed(name, UNSEEN) || is_permalink(name, attributes) ||
        (p->is_chapter && strcmp(name, "title") == 0)) {
        p->unseen++;
        p->is_in_style = strcmp(name, "style") == 0;
        return LW_OK;
    }
    lw_looks looks = looks_of(p, name, attributes);
    bool is_block =
        lw_is_listed(name, PARAGRAPHS) || lw_is_listed(name, LINES) || lw_is_listed(name, " body tr td th ");
    lw_begin_span(p->writer, is_block ? looks & LW_STRUCK : looks); /* a page's parts are moved too */
    lw_formula_start(&p->formula, name, NULL);
    if (strcmp(name, "table") == 0) {
        lw_begin_table(p->writer);
        step_spans(p, true);
    }
    write_gap_of(p, name);
    p->verbatim += strcmp(name, "pre") == 0;
    if (heading_level(name) > 0) {
        lw_begin_heading(p->writer, heading_level(name), true);
    } else if (lw_is_listed(name, " ol ul ")) {
        begin_list(p, *name == 'o', attributes);
    } else if (strcmp(name, "li") == 0) {
        begin_item(p, lw_html_attribute(attributes, "value"));
    } else if (lw_is_listed(name, " td th ")) {
        begin_cell(p, attributes);
    } else if (strcmp(name, "img") == 0 && lw_html_attribute(attributes, "alt")) {
        lw_write_gap(p->writer, LW_GAP_SPACE);
        lw_write_string(p->writer, lw_html_attribute(attributes, "alt"));
        lw_write_gap(p->writer, LW_GAP_SPACE);
    }
    return LW_OK;
}

static lw_status on_end(void *user, const char *name)
{
    web_page *p = user;
    if (p->unseen > 0) {
        p->unseen--;
        p->is_in_style = false;
        return LW_OK;
    }
    lw_formula_end(&p->formula, p->writer);
    lw_end_span(p->writer);
    p->verbatim -= p->verbatim > 0 && strcmp(name, "pre") == 0;
    if (heading_level(name) > 0) {
        lw_end_heading(p->writer);
    } else if (lw_is_listed(name, " ol ul ")) {
        p->lists -= p->lists > 0;
        lw_write_gap(p->writer, p->lists > 0 ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    } else if (strcmp(name, "tr") == 0) {
        lw_end_row(p->writer);
        step_spans(p, false);
    } else if (strcmp(name, "table") == 0) {
        lw_end_table(p->writer);
        step_spans(p, true);
    }
    write_gap_of(p, name);
    return LW_OK;
}

static lw_status on_text(void *user, const char *text, size_t length)
{
    web_page *p = user;
    if (p->is_in_style) {
        lw_css_read(p->css, text, length);
    } else if (p->unseen == 0 && p->formula.depth > 0) {
        lw_formula_write(&p->formula, p->writer, text, length);
    } else if (p->unseen == 0) {
        (p->verbatim > 0 ? lw_write_verbatim : lw_write_words)(p->writer, text, length);
    }
    return LW_OK;
}

static lw_status read_text(const char **text, size_t *length, void *user)
{
    return lw_reader_next(text, length, ((web_page *)user)->reader);
}

/* What a page says that it is in, or nothing. Browsers take Latin-1 for Windows-1252, and UTF-16 that is
 * declared in ASCII for UTF-8. */
static lw_phrase declared_encoding(lw_file_part file)
{
    char head[LW_HEAD_BYTES + 1] = "";
    (void)lw_file_part_read(head, &file, LW_HEAD_BYTES);
    const char *tag = strncmp(head, "<?xml", strlen("<?xml")) == 0 ? strstr(head, "encoding=") : NULL;
    const char *meta = strcasestr(head, "<meta");
    tag = tag ? tag : meta ? strcasestr(meta, "charset=") : NULL;
    const char *name = tag ? strchr(tag, '=') + 1 : "";
    name += strspn(name, "\"' ");
    lw_phrase found = lw_phrase_of("%.*s", (int)lw_min(strcspn(name, "\"'; />\r\n"), 40), name);
    if (strcasecmp(found.text, "iso-8859-1") == 0 || strcasecmp(found.text, "us-ascii") == 0) {
        return (lw_phrase){"WINDOWS-1252"};
    }
    bool is_known = strncasecmp(found.text, "utf-16", strlen("utf-16")) != 0 &&
                    lw_reader_check_encoding(&(lw_reader_options){.encoding = found.text}) == LW_OK;
    return is_known ? found : (lw_phrase){""};
}

lw_status lw_convert_html(lw_conversion *c, lw_file_part file, lw_css *book)
{
    bool is_chapter = book != NULL;
    lw_css own = {0};
    lw_phrase declared = declared_encoding(file);
    lw_reader_options decoding = {is_chapter ? NULL : c->documents->decoding.encoding,
                                  .option = is_chapter ? NULL : c->documents->decoding.option};
    decoding.encoding = decoding.encoding || !*declared.text ? decoding.encoding : declared.text;
    web_page p = {&c->writer, .is_chapter = is_chapter, .css = book ? book : &own};
    p.numbering.levels[0].format = '-';
    LW_TRY(lw_reader_open_part(&p.reader, c->name, file, &decoding));
    lw_status status = lw_html_parse(c, &(lw_html_visitor){on_start, on_end, on_text, read_text, &p});
    lw_reader_close(p.reader);
    lw_css_free(&own);
    lw_end_heading(&c->writer);
    lw_end_row(&c->writer);
    lw_write_gap(&c->writer, LW_GAP_PARAGRAPH);
    return status;
}
