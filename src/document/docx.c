/* Word's documents (ECMA-376): the body with its changes accepted, and then the notes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "document/formula.h"
#include "document/numbering.h"
#include "document/styles.h"
#include "document/symbols.h"
#include "document/unpack.h"
#include "document/xml.h"
#include "textfile/place.h"

enum {
    BODY_LEVEL = 9, /* the level in an outline of what is no heading */
    MOST_SPAN = 256,
    MOST_NOTES = 1 << 16 /* further ones go by their ids */
};

/* What is deleted, moved away, as it was before a change, or there a second time for older programs. */
#define UNSEEN " del moveFrom Fallback pPrChange rPrChange tcPrChange trPrChange tabs rt "

typedef struct word_paragraph {
    lw_phrase style;
    lw_phrase list;
    lw_phrase level;
    lw_phrase outline;
    bool is_in_properties;
    bool has_begun;
    bool is_item;
    bool is_joined; /* to the next, since its end was deleted */
} word_paragraph;

/* The properties that give a run its looks. */
#define LOOKS " vertAlign vanish strike dstrike rFonts "

typedef struct word_document {
    lw_conversion *conversion;
    lw_writer *writer;
    char body[PATH_MAX];
    json_t *styles;
    json_t *lists; /* as styles: "rules" names a numbering, and a level's digit where it starts again */
    json_t *links; /* the same for numberings: "style" names the one that has their list */
    lw_numberings numberings;

    /* What is being defined. */
    json_t *style;
    lw_phrase name;
    lw_numbering *numbering;
    size_t level;

    word_paragraph paragraph;
    word_paragraph anchor; /* of the outermost text box */
    size_t runs;           /* that are open: a box is in one */
    lw_looks looks;        /* of the innermost */
    lw_formula formula;
    long choice; /* of a form's field: whether it is ticked, or the entries to pass over */
    bool is_chosen;
    bool embeds;
    bool follows_item;
    bool is_in_text;
    long owed_cells;
    lw_phrase note;          /* the mark of the one that is being read */
    json_t *note_numbers[2]; /* by id, of footnotes and of endnotes */
} word_document;

static const char *value_of(const lw_xml *xml, const char *name)
{
    return lw_xml_starts(xml, name) ? lw_xml_attribute(xml, "val") : NULL;
}

/* A switch with no value is on. */
static const char *setting_of(const lw_xml *xml)
{
    const char *value = lw_xml_attribute(xml, lw_xml_starts(xml, "rFonts") ? "ascii" : "val");
    return value || lw_xml_starts(xml, "rFonts") ? value : "1";
}

static bool is_on(const char *setting)
{
    return !lw_is_listed(setting, " 0 false off ");
}

static size_t level_of(const char *text)
{
    return lw_min((size_t)lw_attribute_number(text, 0), LW_LIST_LEVELS - 1);
}

static lw_status on_relation(void *user, lw_xml *xml)
{
    word_document *d = user;
    const char *type = lw_xml_attribute(xml, "Type");
    const char *target = lw_xml_attribute(xml, "Target");
    if (type && target && strrchr(type, '/') && strcmp(strrchr(type, '/'), "/officeDocument") == 0) {
        (void)snprintf(d->body, sizeof d->body, "%s", target + (*target == '/'));
    }
    return LW_OK;
}

static lw_status on_style(void *user, lw_xml *xml)
{
    word_document *d = user;
    if (lw_xml_starts(xml, "style")) {
        return lw_style_add(&d->style, d->styles, lw_xml_attribute(xml, "styleId"), d->conversion->name);
    }
    const char *name = value_of(xml, "name");
    if (name && (strcasecmp(name, "title") == 0 || strncasecmp(name, "heading ", strlen("heading ")) == 0)) {
        long level = strchr(name, ' ') ? lw_attribute_number(strchr(name, ' '), 1) : 1;
        return lw_style_set(d->style, "outlineLvl", lw_phrase_of("%ld", level - 1).text);
    }
    xml->skips = xml->event == LW_XML_START && lw_is_listed(xml->name, UNSEEN);
    if (xml->event == LW_XML_START && lw_is_listed(xml->name, " outlineLvl numId ilvl" LOOKS)) {
        return lw_style_set(d->style, xml->name, setting_of(xml));
    }
    return lw_style_set(d->style, "parent", value_of(xml, "basedOn"));
}

static char format_of(const char *name)
{
    static const char *const formats[][2] = {{"bullet", "-"},      {"none", ""},        {"lowerLetter", "a"},
                                             {"upperLetter", "A"}, {"lowerRoman", "i"}, {"upperRoman", "I"},
                                             {"decimalZero", "0"}};
    for (size_t i = 0; i < LW_COUNT(formats); i++) {
        if (strcmp(name, formats[i][0]) == 0) {
            return *formats[i][1];
        }
    }
    return '1';
}

static void define_level(word_document *d, const lw_xml *xml)
{
    lw_list_level *level = &d->numbering->levels[d->level];
    if (value_of(xml, "start")) {
        level->start = lw_attribute_number(value_of(xml, "start"), 1);
        lw_numbering_restart(d->numbering, d->level, level->start);
    } else if (value_of(xml, "numFmt")) {
        level->format = format_of(value_of(xml, "numFmt"));
    } else if (value_of(xml, "lvlText")) {
        lw_list_level_set_pattern(level, value_of(xml, "lvlText"));
    } else if (lw_xml_starts(xml, "isLgl")) {
        level->is_legal = is_on(setting_of(xml));
    }
}

/* A numbering may leave its levels to a style, which names another list. */
static lw_numbering *find_numbering(const word_document *d, const char *list)
{
    const char *rules = lw_style_get(d->lists, list, "rules");
    const char *linked = lw_style_get(d->styles, lw_style_get(d->links, rules, "style"), "numId");
    return lw_numberings_find(&d->numberings, linked ? lw_style_get(d->lists, linked, "rules") : rules);
}

/* A list that defines a level anew gets a numbering of its own. */
static lw_status copy_numbering(word_document *d)
{
    const lw_numbering *shared = find_numbering(d, d->name.text);
    lw_numbering copy = shared ? *shared : (lw_numbering){0};
    lw_phrase name = lw_phrase_of("of list %s", d->name.text);
    LW_TRY(lw_numberings_add(&d->numbering, &d->numberings, name.text, d->conversion->name));
    *d->numbering = copy;
    return lw_style_set(d->style, "rules", name.text);
}

static lw_status on_numbering(void *user, lw_xml *xml)
{
    word_document *d = user;
    const char *name = d->conversion->name;
    if (lw_xml_starts(xml, "abstractNum")) {
        const char *id = lw_xml_attribute(xml, "abstractNumId");
        LW_TRY(lw_style_add(&d->style, d->links, id, name));
        return lw_numberings_add(&d->numbering, &d->numberings, id, name);
    }
    if (lw_xml_starts(xml, "num")) {
        const char *id = lw_xml_attribute(xml, "numId");
        d->numbering = NULL;
        d->name = lw_phrase_of("%s", id ? id : "");
        return lw_style_add(&d->style, d->lists, id, name);
    }
    if (lw_xml_starts(xml, "lvl") || lw_xml_starts(xml, "lvlOverride")) {
        d->level = level_of(lw_xml_attribute(xml, "ilvl"));
        LW_TRY(!d->numbering && lw_xml_starts(xml, "lvl") ? copy_numbering(d) : LW_OK);
    }
    if (d->numbering) {
        define_level(d, xml);
        /* A style that is tied to a level need not say which. */
        json_t *tied = value_of(xml, "pStyle") ? json_object_get(d->styles, value_of(xml, "pStyle")) : NULL;
        LW_TRY(lw_style_set(tied, "ilvl", lw_phrase_of("%zu", d->level).text));
    }
    LW_TRY(lw_style_set(d->style, "style", value_of(xml, "numStyleLink")));
    LW_TRY(lw_style_set(d->style, "rules", value_of(xml, "abstractNumId")));
    return lw_style_set(d->style, lw_phrase_of("%zu", d->level).text, value_of(xml, "startOverride"));
}

static const char *property(const word_document *d, const lw_phrase *own, const char *key)
{
    return *own->text ? own->text : lw_style_get(d->styles, d->paragraph.style.text, key);
}

/* Lists with the same rules share their count, but each may start it again when it first comes. */
static lw_phrase next_marker(const word_document *d, size_t level)
{
    const char *list = property(d, &d->paragraph.list, "numId");
    lw_numbering *numbering = find_numbering(d, list);
    if (!numbering) {
        return (lw_phrase){""};
    }
    lw_phrase key = lw_phrase_of("%zu", level);
    if (lw_style_get(d->lists, list, key.text)) {
        lw_numbering_restart(numbering, level,
                             lw_attribute_number(lw_style_get(d->lists, list, key.text), 1));
        json_object_del(json_object_get(d->lists, list), key.text);
    }
    return lw_numbering_next(numbering, level);
}

/* Once its properties are known. */
static void begin_paragraph(word_document *d)
{
    word_paragraph *p = &d->paragraph;
    if (p->has_begun) {
        return;
    }
    size_t level = level_of(property(d, &p->level, "ilvl"));
    long outline = lw_attribute_number(property(d, &p->outline, "outlineLvl"), BODY_LEVEL);
    lw_phrase marker = next_marker(d, level);
    p->has_begun = true;
    p->is_item = *marker.text != '\0';
    lw_write_gap(d->writer, p->is_item && d->follows_item ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    if (outline < BODY_LEVEL) {
        lw_begin_heading(d->writer, (size_t)outline + 1, true);
    }
    lw_write_marker(d->writer, level, *d->note.text ? d->note.text : marker.text);
    *d->note.text = '\0';
}

static void note_property(word_paragraph *p, const lw_xml *xml)
{
    const char *const names[] = {"pStyle", "numId", "ilvl", "outlineLvl"};
    lw_phrase *const fields[] = {&p->style, &p->list, &p->level, &p->outline};
    for (size_t i = 0; i < LW_COUNT(names) && !p->has_begun; i++) {
        if (value_of(xml, names[i])) {
            *fields[i] = lw_phrase_of("%s", value_of(xml, names[i]));
        }
    }
}

/* Notes are numbered as they are first met, whatever their ids. */
static lw_phrase note_mark(word_document *d, const lw_xml *xml)
{
    bool is_endnote = *xml->name == 'e';
    const char *id = lw_xml_attribute(xml, "id");
    lw_phrase key = lw_phrase_of("%.9s", id ? id : "");
    json_t *numbers = d->note_numbers[is_endnote];
    if (!json_object_get(numbers, key.text) && json_object_size(numbers) < MOST_NOTES) {
        (void)json_object_set_new_nocheck(numbers, key.text,
                                          json_integer((json_int_t)json_object_size(numbers) + 1));
    }
    const json_t *number = json_object_get(numbers, key.text);
    key = number ? lw_phrase_of("%" JSON_INTEGER_FORMAT, json_integer_value(number)) : key;
    return lw_phrase_of("[%s %s]", is_endnote ? "endnote" : "note", key.text);
}

/* Heeds one of LOOKS. The setting may be NULL. */
static void set_look(word_document *d, const char *name, const char *setting)
{
    if (!setting) {
        return;
    }
    lw_looks all = strstr(name, "strike") ? LW_STRUCK : LW_HIDDEN;
    lw_looks own = is_on(setting) ? all : 0;
    if (strcmp(name, "vertAlign") == 0) {
        all = LW_RAISED | LW_LOWERED;
        own = strcmp(setting, "superscript") == 0 ? LW_RAISED
              : strcmp(setting, "subscript") == 0 ? LW_LOWERED
                                                  : 0;
    } else if (strcmp(name, "rFonts") == 0) {
        all = LW_SYMBOL | LW_WINGDINGS;
        own = lw_looks_of_font(setting);
    } else if (strcmp(name, "dstrike") == 0) {
        all = own; /* programs write that this is off beside a single stroke that is on */
    }
    d->looks = (d->looks & ~all) | own;
    lw_end_span(d->writer);
    lw_begin_span(d->writer, d->looks);
}

static void take_looks(word_document *d, const char *style)
{
    static const char *const names[] = {"vertAlign", "vanish", "strike", "dstrike", "rFonts"};
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        set_look(d, names[i], lw_style_get(d->styles, style, names[i]));
    }
}

/* One that is not in the run's font, by its code. */
static void write_symbol(const word_document *d, const lw_xml *xml)
{
    const char *digits = lw_xml_attribute(xml, "char");
    unsigned long code = digits ? strtoul(digits, NULL, 16) : LW_REPLACEMENT;
    bool is_plain = code <= UINT8_MAX && lw_xml_starts(xml, "sym");
    char bytes[LW_UTF8_MAX_BYTES];
    size_t length =
        lw_utf8_put(bytes, is_plain ? (uint32_t)code + LW_SYMBOL_OFFSET : (uint32_t)lw_min(code, 0x10FFFF));
    lw_begin_span(d->writer, lw_looks_of_font(lw_xml_attribute(xml, "font")));
    lw_write_words(d->writer, bytes, length);
    lw_end_span(d->writer);
}

/* The answer in a form's field of the old kind is a property, and no text. */
static void start_in_field(word_document *d, const lw_xml *xml)
{
    if (lw_is_listed(xml->name, " checkBox ddList ")) {
        d->choice = 0;
        d->is_chosen = false;
    } else if (lw_is_listed(xml->name, " checked result ") ||
               (lw_xml_starts(xml, "default") && !d->is_chosen)) {
        long number = lw_attribute_number(setting_of(xml), 0);
        d->choice = number > 0 ? number : is_on(setting_of(xml));
        d->is_chosen = !lw_xml_starts(xml, "default");
    } else if (value_of(xml, "listEntry") && d->choice-- == 0) {
        lw_write_string(d->writer, value_of(xml, "listEntry"));
    }
}

static void start_in_run(word_document *d, const lw_xml *xml)
{
    if (value_of(xml, "rStyle")) {
        take_looks(d, value_of(xml, "rStyle"));
    } else if (lw_is_listed(xml->name, LOOKS)) {
        set_look(d, xml->name, setting_of(xml));
    } else if (lw_is_listed(xml->name, " tab ptab ")) {
        lw_write_verbatim(d->writer, "\t", 1);
    } else if (lw_is_listed(xml->name, " br cr ")) {
        lw_write_gap(d->writer, LW_GAP_LINE);
    } else if (lw_xml_starts(xml, "noBreakHyphen")) {
        lw_write_string(d->writer, "-");
    } else if (lw_is_listed(xml->name, " sym symEx ")) {
        write_symbol(d, xml);
    } else if (lw_is_listed(xml->name, " footnoteReference endnoteReference ")) {
        lw_end_title(d->writer);
        lw_write_string(d->writer, note_mark(d, xml).text);
    } else {
        start_in_field(d, xml);
    }
}

static void start_in_paragraph(word_document *d, const lw_xml *xml)
{
    word_paragraph *p = &d->paragraph;
    note_property(p, xml);
    if (lw_xml_starts(xml, "pPr")) {
        p->is_in_properties = true;
    } else if (p->is_in_properties) {
        p->is_joined |= lw_is_listed(xml->name, " del moveFrom ");
    } else if (lw_xml_starts(xml, "r")) {
        begin_paragraph(d);
        d->runs++;
        d->looks = 0;
        lw_begin_span(d->writer, 0);
        take_looks(d, p->style.text);
    } else if (lw_xml_starts(xml, "txbxContent")) {
        d->anchor = d->writer->boxes == 0 ? *p : d->anchor;
        lw_begin_box(d->writer);
    } else if (d->runs > d->writer->boxes) {
        start_in_run(d, xml);
    }
}

static void start_element(word_document *d, lw_xml *xml)
{
    xml->skips = lw_is_listed(xml->name, UNSEEN);
    d->is_in_text = lw_xml_starts(xml, "t");
    d->embeds |= lw_xml_starts(xml, "altChunk");
    lw_formula_start(&d->formula, xml->name, lw_xml_attribute(xml, "val"));
    if (lw_xml_starts(xml, "p")) {
        bool goes_on = d->paragraph.is_joined && d->paragraph.has_begun;
        d->paragraph = (word_paragraph){.has_begun = goes_on, .is_item = goes_on && d->paragraph.is_item};
    } else if (lw_xml_starts(xml, "tbl")) {
        lw_begin_table(d->writer);
    } else if (lw_xml_starts(xml, "tc") || value_of(xml, "gridBefore")) {
        long cells = d->owed_cells + lw_attribute_number(lw_xml_attribute(xml, "val"), 1);
        for (size_t i = lw_min((size_t)cells, MOST_SPAN); i > 0; i--) {
            lw_begin_cell(d->writer);
        }
        d->owed_cells = 0;
    } else if (value_of(xml, "gridSpan")) {
        d->owed_cells = (long)lw_max((size_t)lw_attribute_number(value_of(xml, "gridSpan"), 1), 1) - 1;
    } else if (lw_is_listed(xml->name, " footnote endnote ")) {
        d->note = note_mark(d, xml);
    } else {
        start_in_paragraph(d, xml);
    }
}

/* An empty item has its number too. */
static void end_paragraph(word_document *d)
{
    if (!d->paragraph.has_begun) {
        (void)next_marker(d, level_of(property(d, &d->paragraph.level, "ilvl")));
    }
    lw_end_heading(d->writer);
    d->follows_item = d->paragraph.is_item;
    lw_write_gap(d->writer, LW_GAP_LINE);
    lw_drop_marker(d->writer);
}

static void end_element(word_document *d, const lw_xml *xml)
{
    d->is_in_text = false;
    lw_formula_end(&d->formula, d->writer);
    if (lw_xml_ends(xml, "p") && !d->paragraph.is_joined) {
        end_paragraph(d);
    } else if (lw_xml_ends(xml, "pPr")) {
        d->paragraph.is_in_properties = false;
    } else if (lw_xml_ends(xml, "r") && d->runs > 0) {
        d->runs--;
        lw_end_span(d->writer);
    } else if (lw_xml_ends(xml, "checkBox")) {
        lw_write_string(d->writer, d->choice ? "☒" : "☐");
    } else if (lw_xml_ends(xml, "txbxContent") && d->writer->boxes > 0) {
        d->paragraph = d->writer->boxes == 1 ? d->anchor : d->paragraph;
        lw_end_box(d->writer);
    } else if (lw_is_listed(xml->name, " tr tbl ")) {
        (lw_xml_ends(xml, "tr") ? lw_end_row : lw_end_table)(d->writer);
        d->owed_cells = 0;
    }
}

static lw_status on_body(void *user, lw_xml *xml)
{
    word_document *d = user;
    if (xml->event == LW_XML_START) {
        start_element(d, xml);
    } else if (xml->event == LW_XML_END) {
        end_element(d, xml);
    } else if (d->formula.depth > 0) {
        lw_formula_write(&d->formula, d->writer, xml->name, strlen(xml->name));
    } else if (d->is_in_text) {
        lw_write_verbatim(d->writer, xml->name, strlen(xml->name));
    }
    return LW_OK;
}

static lw_status read_parts(word_document *d, const lw_package *package)
{
    lw_conversion *c = d->conversion;
    LW_TRY(lw_xml_read(c, package, "_rels/.rels", false, on_relation, d));
    LW_TRY(lw_xml_read(c, package, "word/styles.xml", false, on_style, d));
    d->style = NULL;
    LW_TRY(lw_xml_read(c, package, "word/numbering.xml", false, on_numbering, d));
    LW_TRY(lw_xml_read(c, package, d->body, true, on_body, d));
    if (d->embeds) {
        lw_notify(c->documents->observer, LW_NOTICE_WARNING,
                  "%s embeds other files, whose text is left out; open it in Word and save it again",
                  c->name);
    }
    lw_begin_place(d->writer, lw_section_place("Notes", strlen("Notes")));
    LW_TRY(lw_xml_read(c, package, "word/footnotes.xml", false, on_body, d));
    return lw_xml_read(c, package, "word/endnotes.xml", false, on_body, d);
}

lw_status lw_convert_docx(lw_conversion *c, const lw_package *package)
{
    word_document d = {c,
                       &c->writer,
                       "word/document.xml",
                       json_object(),
                       .lists = json_object(),
                       .links = json_object(),
                       .note_numbers = {json_object(), json_object()}};
    lw_status status = read_parts(&d, package);
    json_decref(d.styles);
    json_decref(d.lists);
    json_decref(d.links);
    json_decref(d.note_numbers[0]);
    json_decref(d.note_numbers[1]);
    lw_numberings_free(&d.numberings);
    return status;
}
