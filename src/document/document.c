/* Tells the kinds of file apart, and hands each to its reader. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/c_locale.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "document/formats.h"
#include "document/unpack.h"
#include "textfile/sniff.h"

enum {
    /* A parser's time: this much, and a second more for so many bytes. */
    GRACE_SECONDS = 20,
    SLOWEST_BYTES = 1 << 18
};

typedef struct file_head {
    uint8_t bytes[LW_HEAD_BYTES + 1]; /* and a NUL */
    size_t length;
    lw_container container;
} file_head;

/* A file that cannot be read passes for empty text, whose reader then says why. */
static file_head read_head(lw_file_part file)
{
    file_head head = {.length = 0};
    ssize_t got = lw_file_part_read(head.bytes, &file, LW_HEAD_BYTES);
    head.length = got > 0 ? (size_t)got : 0;
    head.container = lw_sniff_container(head.bytes, head.length);
    return head;
}

/* It may come before that of a compressor. */
static bool has_extension(const char *name, const char *extension)
{
    static const char *const endings[] = {"", ".gz", ".xz", ".zst", ".bz2"};
    bool has = false;
    for (size_t i = 0; i < LW_COUNT(endings); i++) {
        lw_phrase end = lw_phrase_of("%s%s", extension, endings[i]);
        size_t length = strlen(end.text);
        has = has || (strlen(name) >= length && strcasecmp(name + strlen(name) - length, end.text) == 0);
    }
    return has;
}

/* A template, such as a .php file, starts as a page does, but is source. */
static bool is_html(const char *name, const file_head *head)
{
    const char *base = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    const char *text = (const char *)head->bytes + strspn((const char *)head->bytes, LW_UTF8_MARK " \t\r\n");
    bool starts_so = strncasecmp(text, "<!doctype html", strlen("<!doctype html")) == 0 ||
                     strncasecmp(text, "<html", strlen("<html")) == 0;
    return has_extension(name, ".html") || has_extension(name, ".htm") || has_extension(name, ".xhtml") ||
           (starts_so && !strchr(base, '.'));
}

static bool is_named_as_document(const char *name)
{
    return has_extension(name, ".pdf") || has_extension(name, ".docx") || has_extension(name, ".odt") ||
           has_extension(name, ".epub");
}

static bool is_binary(const file_head *head)
{
    return !lw_sniff_mark(head->bytes, head->length) && lw_sniff_is_binary(head->bytes, head->length, 1);
}

/* PDF's readers pass over whatever comes before the header. */
static bool is_pdf(const char *name, const file_head *head)
{
    return head->container == LW_CONTAINER_PDF ||
           (has_extension(name, ".pdf") && head->container == LW_CONTAINER_NONE &&
            memmem(head->bytes, head->length, "%PDF-", strlen("%PDF-")));
}

bool lw_may_hold_text(lw_file_part file, const char *name)
{
    file_head head = read_head(file);
    if (head.container == LW_CONTAINER_COMPRESSED) {
        return !has_extension(name, ".tar") && !has_extension(name, ".tgz");
    }
    bool is_text = head.container == LW_CONTAINER_NONE && !is_binary(&head) &&
                   lw_sniff_kind(head.bytes, head.length, 1, name) == LW_OK;
    return is_text || head.container == LW_CONTAINER_PDF || is_named_as_document(name);
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

lw_status lw_conversion_advance(lw_conversion *c, size_t bytes)
{
    LW_TRY(c->writer.status);
    LW_TRY(lw_check_cancelled(c->documents->observer));
    c->parsed_bytes += bytes;
    if (thread_seconds() - c->started > GRACE_SECONDS + (double)c->parsed_bytes / SLOWEST_BYTES) {
        return lw_refuse_damaged(c, "its markup takes far longer to parse than that of a real document");
    }
    return LW_OK;
}

lw_status lw_refuse_damaged(const lw_conversion *c, const char *cause)
{
    return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is damaged: %s", c->name, cause);
}

lw_status lw_refuse_encrypted(const lw_conversion *c)
{
    return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is encrypted; give a copy that has no password or DRM",
                   c->name);
}

static lw_status copy_text(lw_conversion *c, lw_reader *reader)
{
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_check_cancelled(c->documents->observer));
        LW_TRY(lw_reader_next(&text, &length, reader));
        if (length == 0) {
            break;
        }
        LW_TRY(lw_spool_add(c->documents->spool, LW_SPOOL_TEXT, text, length));
    }
    if (lw_reader_note(reader)) {
        lw_notify(c->documents->observer, LW_NOTICE_NOTE, "%s", lw_reader_note(reader));
    }
    return LW_OK;
}

static lw_status convert_text(lw_conversion *c, lw_file_part file)
{
    lw_reader_options decoding = c->documents->decoding;
    decoding.salvages = false;
    lw_reader *reader = NULL;
    LW_TRY(lw_reader_open_part(&reader, c->name, file, &decoding));
    lw_status status = copy_text(c, reader);
    lw_reader_close(reader);
    return status;
}

static lw_status convert_package(lw_conversion *c, lw_file_part file)
{
    static lw_status (*const readers[])(lw_conversion *,
                                        const lw_package *) = {[LW_PACKAGE_DOCX] = lw_convert_docx,
                                                               [LW_PACKAGE_ODT] = lw_convert_odt,
                                                               [LW_PACKAGE_EPUB] = lw_convert_epub};
    lw_package package;
    lw_status status = lw_package_open(&package, c, file);
    status = status == LW_OK ? readers[package.kind](c, &package) : status;
    lw_package_close(&package);
    return status;
}

static lw_status refuse_office(const lw_conversion *c)
{
    return has_extension(c->name, ".docx")
               ? lw_refuse_encrypted(c)
               : LW_FAIL(
                     LW_ERROR_FORMAT,
                     "%s: this is an Office document of the old kind, or an encrypted one; save it as DOCX, "
                     "ODT or PDF",
                     c->name);
}

static lw_status convert_uncompressed(lw_conversion *c, lw_file_part file)
{
    file_head head = read_head(file);
    if (head.container == LW_CONTAINER_COMPRESSED) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: it is compressed more than once; unpack it first", c->name);
    }
    if (head.container == LW_CONTAINER_OFFICE) {
        return refuse_office(c);
    }
    if (is_pdf(c->name, &head)) {
        LW_TRY(lw_convert_pdf(c, file));
    } else if (head.container == LW_CONTAINER_ZIP) {
        LW_TRY(convert_package(c, file));
    } else if (!c->is_source && is_html(c->name, &head)) {
        LW_TRY(lw_convert_html(c, file, NULL));
    } else if (is_named_as_document(c->name) && (head.length == 0 || is_binary(&head))) {
        return lw_refuse_damaged(c,
                                 head.length == 0 ? "it is empty" : "it does not start as such a file does");
    } else {
        return convert_text(c, file);
    }
    LW_TRY(lw_writer_finish(&c->writer));
    return c->writer.bytes > 0 ? LW_OK : LW_FAIL(LW_ERROR_FORMAT, "%s: the document has no text", c->name);
}

static lw_status convert(lw_conversion *c, lw_file_part file)
{
    if (read_head(file).container != LW_CONTAINER_COMPRESSED) {
        return convert_uncompressed(c, file);
    }
    lw_store unpacked;
    lw_status status = lw_decompress(&unpacked, c, file);
    if (status == LW_OK) {
        status = convert_uncompressed(c, (lw_file_part){unpacked.descriptor, 0, unpacked.bytes});
    }
    lw_store_close(&unpacked);
    return status;
}

lw_status lw_convert(const char *name, lw_file_part file, bool is_source, const lw_documents *documents)
{
    lw_conversion *c = lw_alloc(1, sizeof *c);
    LW_TRY(c ? LW_OK : LW_ERROR_MEMORY);
    *c = (lw_conversion){name, documents, is_source, .started = thread_seconds()};
    c->writer.spool = documents->spool;
    c->writer.name = name;
    uint64_t start = documents->spool->end;
    locale_t hosts = lw_use_c_locale();
    lw_status status = convert(c, file);
    uselocale(hosts);
    free(c);
    documents->spool->end = status == LW_OK ? documents->spool->end : start;
    return status;
}

/* A folder if there is no file. */
static lw_status open_spooled(lw_text_file **out, const char *name, const lw_file_part *file,
                              lw_documents *documents)
{
    LW_TRY(documents->spool ? LW_OK : lw_spool_create(&documents->spool, documents->folder));
    uint64_t start = documents->spool->end;
    lw_status status = file ? lw_convert(name, *file, false, documents) : lw_convert_folder(name, documents);
    lw_end_progress(documents->observer);
    LW_TRY(status);
    LW_TRY(lw_text_file_open_spooled(out, name, documents->decoding.encoding, documents->spool, start,
                                     documents->observer));
    (*out)->is_folder = !file;
    return LW_OK;
}

lw_status lw_document_open_part(lw_text_file **out, const char *name, lw_file_part part,
                                lw_documents *documents)
{
    *out = NULL;
    return open_spooled(out, name, &part, documents);
}

lw_status lw_document_open(lw_text_file **out, const char *path, lw_documents *documents)
{
    *out = NULL;
    bool may_convert = !documents->decoding.verbatim && !lw_is_standard_input(path);
    if (may_convert && lw_is_folder(path)) {
        return open_spooled(out, path, NULL, documents);
    }
    lw_file *file = NULL;
    lw_status status = LW_OK;
    if (may_convert && lw_is_file(path) && lw_file_open(&file, path) == LW_OK) {
        lw_file_part whole = {file->descriptor, 0, file->size};
        file_head head = read_head(whole);
        may_convert =
            head.container != LW_CONTAINER_NONE || is_html(path, &head) || is_named_as_document(path);
        status = may_convert ? open_spooled(out, path, &whole, documents) : LW_OK;
        lw_file_close(file);
    }
    return status != LW_OK || *out
               ? status
               : lw_text_file_open_with(out, path, documents->decoding, documents->observer);
}

lw_status lw_document_open_alone(lw_text_file **out, const char *path, lw_documents documents)
{
    lw_status status = lw_document_open(out, path, &documents);
    lw_spool_release(documents.spool);
    return status;
}
