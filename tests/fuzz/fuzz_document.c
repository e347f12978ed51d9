/* HTML, DOCX, ODT and EPUB. A lone piece is a page. Several are the parts of an archive, each with its name
 * on its first line. */
#include <stdlib.h>

#include <archive.h>
#include <archive_entry.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "document/document.h"
#include "mutate.h"

#define BODY(text) "word/document.xml\n<document>" text "</document>" FUZZ_NEXT
#define CONTENT(styles, text) "content.xml\n<a>" styles "<body>" text "</body></a>" FUZZ_NEXT

static const char *const seeds[] = {
    "<style>.a, b.c { vertical-align: super }</style><h2>1<i class='a'>2</i></h2><del>a<p>b</del><pre> "
    "c\n</pre>",
    "<ol start=3 type=i><li value=2>a<ul><li>b</ul></ol><table><td colspan=2 "
    "rowspan=3><h1>c</h1><table><td>d",
    "<math><mfrac><mn>1</mn><msqrt><msubsup><mi>x</mi><mi>i</mi><mn>2</mn></msubsup></msqrt></mfrac></math>",
    BODY("<p><pPr><pStyle val='H'/><numId val='1'/><ilvl "
         "val='1'/><rPr><del/></rPr></pPr><r><txbxContent><p><r>"
         "<t>a</t></r></p></txbxContent></r><r><rPr><strike/><vertAlign val='superscript'/></rPr><t>1</t>"
         "<footnoteReference id='2'/></r></p>") "word/styles.xml\n<a><style styleId='H'><name val='heading "
                                                "2'/>"
                                                "<basedOn val='H'/></style></a>" FUZZ_NEXT
                                                "word/numbering.xml\n<a><abstractNum abstractNumId='0'><lvl "
                                                "ilvl='1'>"
                                                "<start val='3'/><numFmt val='upperRoman'/><isLgl/><lvlText "
                                                "val='%1.%2'/></lvl><numStyleLink val='H'/></abstractNum>"
                                                "<num numId='1'><abstractNumId val='0'/><lvlOverride "
                                                "ilvl='1'><startOverride "
                                                "val='2'/><lvl/></lvlOverride></num></a>",
    BODY("<tbl><tr><gridBefore val='1'/><tc><gridSpan val='2'/><tbl><tr><tc><p><r><sym font='Symbol' "
         "char='F06D'/>"
         "<checkBox><checked/></checkBox><ddList><result val='0'/><listEntry "
         "val='a'/></ddList></r></p></tc></tr></tbl></tc>"
         "<tc><p><oMath><d><dPr><begChr "
         "val='['/></dPr><e><nary><sub/><sup><r><t>n</t></r></sup><e/></nary></e><e/></d>"
         "</oMath></p></tc></tr></tbl>") "word/footnotes.xml\n<a><footnote "
                                         "id='2'><p><r><t>b</t></r></p></footnote></a>",
    CONTENT("<list-style name='L'><list-level-style-number level='1' num-format='a' "
            "display-levels='2'/></list-style>"
            "<style name='S'><text-properties text-position='super' font-name='Wingdings'/></style>",
            "<list style-name='L' id='a' continue-list='a'><list-item start-value='4'><h "
            "outline-level='2'><text-box>"
            "<p>a<s c='3'/></p></text-box><span "
            "style-name='S'>x</span><note><p>b</p></note></h></list-item></list><table>"
            "<table-row><table-cell number-columns-repeated='2'><p><object "
            "href='./o'/></p></table-cell></table-row></table>") "o/content.xml\n<math><mroot><mi>x</"
                                                                 "mi><mn>3</mn></mroot></math>",
    "META-INF/container.xml\n<rootfile full-path='b/c.opf'/>" FUZZ_NEXT
    "b/c.opf\n<a><item id='a' href='a%20b.html#c'/>"
    "<item id='s' href='../s.css' media-type='text/css'/><item id='n' href='n' properties='nav'/><itemref "
    "idref='a'/></a>" FUZZ_NEXT "b/a b.html\n<p>1<b class=x>2" FUZZ_NEXT
    "s.css\n/* a */ .x { position: relative; top: -1em }" FUZZ_NEXT "b/n\n<a href='a%20b.html'>One</a>",
};

static void prepare(void)
{
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_text(seeds[i]);
    }
}

static void add_part(struct archive *zip, lw_string piece)
{
    char *name = fuzz_copy(piece);
    size_t start = lw_min(strcspn(name, "\n") + 1, piece.length);
    name[strcspn(name, "\n")] = '\0';
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (int64_t)(piece.length - start));
    if (*name && archive_write_header(zip, entry) == ARCHIVE_OK) {
        (void)archive_write_data(zip, piece.text + start, piece.length - start);
    }
    archive_entry_free(entry);
    free(name);
}

static test_path place(lw_string input)
{
    lw_string rest = input;
    if (fuzz_take(&rest).length == input.length) {
        return test_write_file(fuzz_folder(), "a.html", input.text, input.length);
    }
    test_path path = test_join(fuzz_folder(), "a.zip");
    struct archive *zip = archive_write_new();
    assert_int_equal(archive_write_set_format_zip(zip), ARCHIVE_OK);
    assert_int_equal(archive_write_zip_set_compression_store(zip), ARCHIVE_OK);
    assert_int_equal(archive_write_open_filename(zip, path.text), ARCHIVE_OK);
    while (input.length > 0) {
        add_part(zip, fuzz_take(&input));
    }
    (void)archive_write_free(zip);
    return path;
}

static bool run(lw_string input)
{
    test_path path = place(input);
    lw_text_file *file = NULL;
    bool ok = fuzz_ok(lw_document_open_alone(&file, path.text, (lw_documents){.folder = fuzz_folder()}));
    for (size_t length = 1; ok && length > 0;) {
        const char *text = NULL;
        ok = fuzz_ok(lw_text_file_next(&text, &length, file));
        assert_true(!ok || length == 0 || lw_utf8_is_valid(text, length));
    }
    lw_text_file_free(file);
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_words};
