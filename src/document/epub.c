/* An EPUB is web pages, in the order of its spine. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libxml/uri.h>

#include "base/error.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "document/unpack.h"
#include "document/xml.h"
#include "textfile/place.h"

enum {
    MOST_ITEMS = 65535
};

typedef struct epub_book {
    lw_conversion *conversion;
    const lw_package *package;
    char contents[PATH_MAX]; /* the part that lists the others */
    json_t *items;           /* their names by id; null for one that is no page, or has been read */
    json_t *encrypted;       /* names */
    json_t *sheets;          /* the names of those that `css` has read */
    lw_css css;

    /* Some books mark no heading as one, so their table of contents names the chapters. */
    char table[PATH_MAX];
    json_t *titles; /* by the names of parts */
    lw_phrase label;
    lw_phrase target;
} epub_book;

static lw_status remember(const epub_book *b, json_t *names, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(names, key, value) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its contents", b->conversion->name);
    }
    return json_object_size(names) <= MOST_ITEMS
               ? LW_OK
               : lw_refuse_damaged(b->conversion, "it lists too many parts");
}

/* The name of the part that an address leads to from the part `base`. */
static json_t *resolve(const char *base, const char *address)
{
    const char *slash = strrchr(base, '/');
    char *plain = xmlURIUnescapeString(address, (int)strcspn(address, "#"), NULL);
    char name[PATH_MAX];
    (void)snprintf(name, sizeof name, "%.*s%s", slash ? (int)(slash + 1 - base) : 0, base,
                   plain ? plain : "");
    xmlFree(plain);
    xmlNormalizeURIPath(name);
    return json_string_nocheck(name);
}

static lw_status on_container(void *user, lw_xml *xml)
{
    epub_book *b = user;
    const char *path = lw_xml_starts(xml, "rootfile") ? lw_xml_attribute(xml, "full-path") : NULL;
    if (path && !*b->contents) {
        (void)snprintf(b->contents, sizeof b->contents, "%s", path);
    }
    return LW_OK;
}

/* Fonts may be encrypted in a book that is not. */
static lw_status on_encryption(void *user, lw_xml *xml)
{
    const epub_book *b = user;
    const char *address = lw_xml_starts(xml, "CipherReference") ? lw_xml_attribute(xml, "URI") : NULL;
    json_t *name = address ? resolve("", address) : NULL;
    return address ? remember(b, b->encrypted, name ? json_string_value(name) : "", name) : LW_OK;
}

static lw_status read_sheet(epub_book *b, const char *name)
{
    lw_file_part part;
    if (!name || json_object_get(b->sheets, name) || !lw_package_find(&part, b->package, name)) {
        return LW_OK;
    }
    char text[LW_SPOOL_BYTES];
    for (ssize_t got = 0; (got = lw_file_part_read(text, &part, sizeof text)) > 0;) {
        LW_TRY(lw_conversion_advance(b->conversion, (size_t)got));
        lw_css_read(&b->css, text, (size_t)got);
    }
    return remember(b, b->sheets, name, json_null());
}

static lw_status on_manifest(void *user, lw_xml *xml)
{
    epub_book *b = user;
    const char *address = lw_xml_starts(xml, "item") ? lw_xml_attribute(xml, "href") : NULL;
    const char *type = address ? lw_xml_attribute(xml, "media-type") : NULL;
    const char *properties = address ? lw_xml_attribute(xml, "properties") : NULL;
    if ((type && strstr(type, "dtbncx")) || (properties && strstr(properties, "nav") && !*b->table)) {
        json_t *name = resolve(b->contents, address);
        (void)snprintf(b->table, sizeof b->table, "%s", name ? json_string_value(name) : "");
        json_decref(name);
    }
    json_t *sheet = type && strcmp(type, "text/css") == 0 ? resolve(b->contents, address) : NULL;
    lw_status status = read_sheet(b, json_string_value(sheet));
    json_decref(sheet);
    return status;
}

/* An entry that leads into the middle of a part does not name its start. */
static lw_status add_title(epub_book *b)
{
    json_t *name = strchr(b->target.text, '#') ? NULL : resolve(b->table, b->target.text);
    lw_status status = LW_OK;
    if (name && *b->label.text && !json_object_get(b->titles, json_string_value(name))) {
        status = remember(b, b->titles, json_string_value(name), json_string_nocheck(b->label.text));
    }
    json_decref(name);
    return status;
}

/* EPUB 2 has a label and then its target, and EPUB 3 has links. */
static lw_status on_table(void *user, lw_xml *xml)
{
    epub_book *b = user;
    if (lw_xml_starts(xml, "navLabel") || lw_xml_starts(xml, "a")) {
        *b->label.text = '\0';
    }
    if (lw_xml_starts(xml, "content") || lw_xml_starts(xml, "a")) {
        const char *address = lw_xml_attribute(xml, *xml->name == 'a' ? "href" : "src");
        b->target = lw_phrase_of("%s", address ? address : "");
    }
    if (xml->event == LW_XML_TEXT) {
        size_t used = strlen(b->label.text);
        const char *text = xml->name + (used == 0 ? strspn(xml->name, " \t\n") : 0);
        size_t length = lw_utf8_fit(text, strcspn(text, "\n"), sizeof b->label.text - 1 - used);
        b->label = lw_phrase_of("%s%.*s", b->label.text, (int)length, text);
    }
    return lw_xml_ends(xml, "content") || lw_xml_ends(xml, "a") ? add_title(b) : LW_OK;
}

static lw_status read_chapter(epub_book *b, const char *id)
{
    const json_t *item = json_object_get(b->items, id);
    const char *name = json_string_value(item);
    lw_file_part part;
    if (json_is_null(item)) {
        return LW_OK;
    }
    if (!name || !lw_package_find(&part, b->package, name)) {
        return lw_refuse_damaged(b->conversion, lw_phrase_of("it lacks %s", name ? name : id).text);
    }
    LW_TRY(json_object_get(b->encrypted, name) ? lw_refuse_encrypted(b->conversion) : LW_OK);
    (void)lw_show_progress(b->conversion->documents->observer, "converting", part.start,
                           b->package->store.bytes, b->conversion->name);
    const char *title = json_string_value(json_object_get(b->titles, name));
    if (title) {
        lw_begin_place(&b->conversion->writer, lw_section_place(title, strlen(title)));
    }
    LW_TRY(lw_convert_html(b->conversion, part, &b->css));
    return remember(b, b->items, id, json_null());
}

static lw_status on_contents(void *user, lw_xml *xml)
{
    epub_book *b = user;
    if (lw_xml_starts(xml, "itemref") && lw_xml_attribute(xml, "idref")) {
        return read_chapter(b, lw_xml_attribute(xml, "idref"));
    }
    const char *id = lw_xml_starts(xml, "item") ? lw_xml_attribute(xml, "id") : NULL;
    const char *address = lw_xml_attribute(xml, "href");
    const char *type = lw_xml_attribute(xml, "media-type");
    if (!id || !address) {
        return LW_OK;
    }
    bool is_picture = type && strncmp(type, "image/", strlen("image/")) == 0;
    return remember(b, b->items, id, is_picture ? json_null() : resolve(b->contents, address));
}

static lw_status read_book(epub_book *b)
{
    LW_TRY(lw_xml_read(b->conversion, b->package, "META-INF/container.xml", true, on_container, b));
    LW_TRY(*b->contents ? LW_OK : lw_refuse_damaged(b->conversion, "it names no contents"));
    LW_TRY(lw_xml_read(b->conversion, b->package, "META-INF/encryption.xml", false, on_encryption, b));
    LW_TRY(lw_xml_read(b->conversion, b->package, b->contents, true, on_manifest, b));
    lw_status status = lw_xml_read(b->conversion, b->package, b->table, false, on_table, b);
    LW_TRY(status == LW_ERROR_FORMAT ? LW_OK : status); /* the text is whole without it */
    return lw_xml_read(b->conversion, b->package, b->contents, true, on_contents, b);
}

lw_status lw_convert_epub(lw_conversion *c, const lw_package *package)
{
    epub_book b = {c,
                   package,
                   .items = json_object(),
                   .encrypted = json_object(),
                   .sheets = json_object(),
                   .titles = json_object()};
    lw_status status = read_book(&b);
    json_decref(b.items);
    json_decref(b.encrypted);
    json_decref(b.sheets);
    json_decref(b.titles);
    lw_css_free(&b.css);
    return status;
}
