#include "document/unpack.h"

#include <locale.h>
#include <string.h>

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"
#include "base/observer.h"
#include "document/xml.h"

enum {
    BLOCK_BYTES = 1 << 15,
    MOST_ENTRIES = 65535,
    MOST_NAME_BYTES = 1024,
    MOST_UNPACKED_BYTES = 1 << 30,
    /* Past so many bytes, a file may be only so many times its packed size. */
    FREE_BYTES = 64 << 20,
    MOST_RATIO = 500
};

typedef struct unpacker {
    lw_conversion *conversion;
    struct archive *archive;
    lw_file_part whole;
    lw_file_part rest;
    uint8_t block[BLOCK_BYTES];
} unpacker;

static la_ssize_t read_block(struct archive *archive, void *user, const void **out)
{
    (void)archive;
    unpacker *u = user;
    *out = u->block;
    return lw_file_part_read(u->block, &u->rest, sizeof u->block);
}

static la_int64_t seek_to(struct archive *archive, void *user, la_int64_t offset, int whence)
{
    (void)archive;
    unpacker *u = user;
    uint64_t base = whence == SEEK_END   ? u->whole.length
                    : whence == SEEK_CUR ? u->rest.start - u->whole.start
                                         : 0;
    uint64_t place = base + (uint64_t)offset;
    if (place > u->whole.length) {
        return ARCHIVE_FATAL;
    }
    u->rest = (lw_file_part){u->whole.descriptor, u->whole.start + place, u->whole.length - place};
    return (la_int64_t)place;
}

static lw_status refuse(const unpacker *u)
{
    const char *cause = archive_error_string(u->archive);
    return lw_refuse_damaged(u->conversion, cause ? cause : "it cannot be unpacked");
}

/* A filter that is not built in would be run as a program, which libarchive tells by a warning. */
static lw_status begin(unpacker *u, lw_conversion *c, lw_file_part file, bool is_zip)
{
    *u = (unpacker){c, archive_read_new(), file, .rest = file};
    struct archive *a = u->archive;
    if (!a) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to unpack it", c->name);
    }
    bool is_ready = is_zip ? archive_read_support_format_zip_seekable(a) == ARCHIVE_OK
                           : archive_read_support_filter_gzip(a) == ARCHIVE_OK &&
                                 archive_read_support_filter_bzip2(a) == ARCHIVE_OK &&
                                 archive_read_support_filter_xz(a) == ARCHIVE_OK &&
                                 archive_read_support_filter_zstd(a) == ARCHIVE_OK &&
                                 archive_read_support_format_empty(a) == ARCHIVE_OK &&
                                 archive_read_support_format_raw(a) == ARCHIVE_OK;
    if (!is_ready) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: this system's libarchive cannot unpack it", c->name);
    }
    archive_read_set_read_callback(a, read_block);
    archive_read_set_seek_callback(a, seek_to);
    archive_read_set_callback_data(a, u);
    if (archive_read_open1(a) != ARCHIVE_OK) {
        return is_zip ? lw_refuse_damaged(c, "it is cut off, or has lost its list of parts") : refuse(u);
    }
    return LW_OK;
}

static lw_status check_size(const unpacker *u, uint64_t unpacked, uint64_t packed)
{
    const char *name = u->conversion->name;
    if (unpacked > MOST_UNPACKED_BYTES) {
        return LW_FAIL(
            LW_ERROR_FORMAT,
            "%s: it unpacks to more than %d bytes; if it is text, unpack it yourself, or into a pipe", name,
            MOST_UNPACKED_BYTES);
    }
    if (unpacked > FREE_BYTES && unpacked / MOST_RATIO > packed) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: it unpacks to more than %d times its size; if it is text, unpack it yourself, or "
                       "into a pipe",
                       name, MOST_RATIO);
    }
    return LW_OK;
}

/* Of the present entry, to the store's end. Its stated size is not trusted. */
static lw_status copy_data(lw_store *to, unpacker *u, bool is_zip)
{
    const lw_observer *observer = u->conversion->documents->observer;
    uint8_t data[BLOCK_BYTES];
    for (;;) {
        la_ssize_t got = archive_read_data(u->archive, data, sizeof data);
        if (got <= 0) {
            return got == 0 ? LW_OK : refuse(u);
        }
        uint64_t packed = u->rest.start - u->whole.start;
        LW_TRY(check_size(u, to->bytes + (size_t)got, is_zip ? u->whole.length : packed));
        LW_TRY(lw_store_write(to, to->bytes, data, (size_t)got));
        u->conversion->parsed_bytes += (size_t)got;
        (void)lw_show_progress(observer, "unpacking", packed, u->whole.length, u->conversion->name);
        LW_TRY(lw_check_cancelled(observer));
    }
}

lw_status lw_decompress(lw_store *out, lw_conversion *c, lw_file_part file)
{
    LW_TRY(lw_store_open(out, "unpacked file", c->documents->folder));
    unpacker u;
    struct archive_entry *entry = NULL;
    lw_status status = begin(&u, c, file, false);
    int result = status == LW_OK ? archive_read_next_header(u.archive, &entry) : ARCHIVE_EOF;
    if (result != ARCHIVE_EOF) {
        bool is_packed = result == ARCHIVE_OK && archive_filter_count(u.archive) > 1;
        status = is_packed ? copy_data(out, &u, false) : refuse(&u);
    }
    archive_read_free(u.archive);
    return status;
}

static bool is_media(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot &&
           lw_is_listed(dot + 1, " bin bmp emf gif jpeg jpg JPG m4a mp3 mp4 otf png PNG svm tif tiff ttf "
                                 "odttf wav webp wmf woff woff2 ");
}

/* What the list of an archive's entries says. */
typedef struct zip_survey {
    size_t entries;
    uint64_t bytes;
    unsigned kinds; /* a bit for each lw_package_kind that it may be */
} zip_survey;

static lw_status survey_entry(zip_survey *all, const unpacker *u, struct archive_entry *entry,
                              const char *name)
{
    if (++all->entries > MOST_ENTRIES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the archive has more than %d entries", u->conversion->name,
                       MOST_ENTRIES);
    }
    if (archive_entry_is_encrypted(entry) || strcmp(name, "encrypted-package") == 0) {
        return lw_refuse_encrypted(u->conversion);
    }
    all->kinds |= (unsigned)(strncmp(name, "word/", strlen("word/")) == 0) << LW_PACKAGE_DOCX |
                  (unsigned)(strcmp(name, "content.xml") == 0) << LW_PACKAGE_ODT |
                  (unsigned)(strcmp(name, "META-INF/container.xml") == 0) << LW_PACKAGE_EPUB;
    uint64_t bytes = is_media(name) ? 0 : (uint64_t)archive_entry_size(entry);
    all->bytes += bytes < MOST_UNPACKED_BYTES ? bytes : MOST_UNPACKED_BYTES + 1U;
    return LW_OK;
}

static lw_status keep_entry(lw_package *package, unpacker *u, const char *name)
{
    if (is_media(name) || strlen(name) > MOST_NAME_BYTES) {
        return LW_OK;
    }
    uint64_t start = package->store.bytes;
    LW_TRY(copy_data(&package->store, u, true));
    json_t *place = json_pack("[II]", (json_int_t)start, (json_int_t)(package->store.bytes - start));
    return json_object_set_new_nocheck(package->parts, name, place) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to unpack it", u->conversion->name);
}

/* Surveys the entries if there is a survey, and else unpacks them. */
static lw_status pass_entries(lw_package *package, zip_survey *survey, unpacker *u)
{
    for (;;) {
        struct archive_entry *entry = NULL;
        int result = archive_read_next_header(u->archive, &entry);
        if (result == ARCHIVE_EOF) {
            return LW_OK;
        }
        LW_TRY(result >= ARCHIVE_WARN ? LW_OK : refuse(u));
        const char *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
        LW_TRY(survey ? survey_entry(survey, u, entry, name) : keep_entry(package, u, name));
    }
}

static lw_status judge(lw_package *package, const zip_survey *survey, const unpacker *u)
{
    if (survey->kinds == 0) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: this zip archive is no DOCX, ODT or EPUB file; unpack it and give its folder, or "
                       "save it as a PDF or as text",
                       u->conversion->name);
    }
    package->kind = (lw_package_kind)(31 - __builtin_clz(survey->kinds));
    return check_size(u, survey->bytes, u->whole.length);
}

static lw_status read_zip(lw_package *package, zip_survey *survey, lw_conversion *c, lw_file_part file)
{
    unpacker u;
    lw_status status = begin(&u, c, file, true);
    status = status == LW_OK ? pass_entries(package, survey, &u) : status;
    status = status == LW_OK && survey ? judge(package, survey, &u) : status;
    archive_read_free(u.archive);
    return status;
}

lw_status lw_package_open(lw_package *out, lw_conversion *c, lw_file_part file)
{
    out->parts = json_object();
    LW_TRY(lw_store_open(&out->store, "unpacked file", c->documents->folder));

    /* libarchive gives a name only if the locale can spell it. */
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(unicode);
    lw_status status = read_zip(out, &(zip_survey){0}, c, file);
    status = status == LW_OK ? read_zip(out, NULL, c, file) : status;
    if (unicode) {
        uselocale(before);
        freelocale(unicode);
    }
    return status;
}

void lw_package_close(lw_package *package)
{
    json_decref(package->parts);
    lw_store_close(&package->store);
}

bool lw_package_find(lw_file_part *out, const lw_package *package, const char *name)
{
    const json_t *place = json_object_get(package->parts, name);
    *out = (lw_file_part){package->store.descriptor, (uint64_t)json_integer_value(json_array_get(place, 0)),
                          (uint64_t)json_integer_value(json_array_get(place, 1))};
    return place != NULL;
}
