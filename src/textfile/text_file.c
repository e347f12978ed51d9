#include "textfile/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "base/wording.h"

enum {
    /* Of a file, that are decoded ahead: the work of a moment, and days of reading for a model. */
    CHECKED_BYTES = 256 << 20
};

typedef struct lw_unspooling {
    lw_spool_piece piece;
    char file[PATH_MAX];
    lw_phrase place;
    bool starts_file;
    bool starts_place;
} lw_unspooling;

bool lw_is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *lw_text_file_name(const lw_text_file *file)
{
    return lw_is_standard_input(file->path) ? "standard input" : file->path;
}

static void rewind_counts(lw_text_file *file)
{
    file->ended = false;
    file->piece_length = 0;
    file->piece_used = 0;
    file->piece_start = 0;
    file->piece_end = 0;
}

static lw_status open_reader(lw_text_file *file)
{
    rewind_counts(file);
    if (file->spool) {
        file->unspooling = lw_alloc(1, sizeof *file->unspooling);
        return file->unspooling ? LW_OK : LW_ERROR_MEMORY;
    }
    uint64_t done = 0;
    LW_TRY(lw_reader_open(&file->reader, file->path, &file->decoding));
    lw_reader_progress(&done, &file->size, file->reader);
    return LW_OK;
}

void lw_text_file_close(lw_text_file *file)
{
    if (file->reader) {
        lw_reader_close(file->reader);
        file->reader = NULL;
    }
    free(file->unspooling);
    file->unspooling = NULL;
}

static lw_status unspool_piece(lw_text_file *file)
{
    lw_unspooling *u = file->unspooling;
    LW_TRY(lw_check_cancelled(&file->observer));
    uint64_t offset = file->spool_start + file->piece_end;
    file->piece = u->piece.text;
    file->piece_length = file->piece_used = 0;
    u->starts_file = u->starts_place = false;
    while (file->piece_length == 0 && offset < file->spool_start + file->size) {
        LW_TRY(lw_spool_read(&u->piece, file->spool, &offset));
        if (u->piece.kind == LW_SPOOL_FILE) {
            (void)snprintf(u->file, sizeof u->file, "%.*s", (int)sizeof u->file - 1, u->piece.text);
            u->place = (lw_phrase){""};
            u->starts_file = true;
        } else if (u->piece.kind == LW_SPOOL_PLACE) {
            u->place = lw_phrase_of("%s", u->piece.text);
            u->starts_place = true;
        } else {
            file->piece_length = u->piece.length;
        }
    }
    file->ended = file->piece_length == 0;
    file->piece_start = file->piece_end;
    file->piece_end = offset - file->spool_start;
    return LW_OK;
}

static lw_status read_piece(lw_text_file *file)
{
    lw_status status = LW_CANCELLED;
    while (status == LW_CANCELLED) { /* a signal other than Ctrl-C is no reason to stop */
        LW_TRY(lw_check_cancelled(&file->observer));
        status = lw_reader_next(&file->piece, &file->piece_length, file->reader);
    }
    file->failed = status != LW_OK;
    LW_TRY(status);

    file->ended = file->piece_length == 0;
    file->piece_used = 0;
    file->piece_start = file->piece_end;
    lw_reader_progress(&file->piece_end, &file->size, file->reader);

    const char *note = lw_reader_note(file->reader);
    if (note && !file->noted) {
        lw_notify(&file->observer, LW_NOTICE_NOTE, "%s", note);
        file->noted = true;
    }
    return LW_OK;
}

/* Bytes that do not decode are better found now than after a download, or hours into the reading. */
static lw_status check_ahead(lw_text_file *file)
{
    while (!file->decoding.verbatim && !file->ended && file->piece_end < CHECKED_BYTES) {
        LW_TRY(read_piece(file));
    }
    lw_text_file_close(file); /* a thousand files must not take a thousand descriptors and buffers */
    rewind_counts(file);
    return LW_OK;
}

static lw_status open_file(lw_text_file *file)
{
    bool is_standard = lw_is_standard_input(file->path);
    file->rereadable = !is_standard && lw_is_file(file->path);
    if (is_standard && isatty(STDIN_FILENO)) {
        lw_notify(&file->observer, LW_NOTICE_REMARK, "reading from the terminal; end the text with Ctrl-D");
    }
    off_t start = is_standard ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    LW_TRY(open_reader(file));
    bool is_redirected = start >= 0 && file->size > 0;
    if (file->rereadable || is_redirected) {
        LW_TRY(check_ahead(file));
    }
    if (is_redirected && lseek(STDIN_FILENO, start, SEEK_SET) < 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s", lw_text_file_name(file), strerror(errno));
    }
    return LW_OK;
}

/* It takes the observer, but opens nothing. */
static lw_status create(lw_text_file **out, const char *path, lw_reader_options decoding,
                        const lw_observer *observer)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the text file's path is NULL");
    }
    lw_text_file *file = lw_alloc(1, sizeof *file + strlen(path) + 1 +
                                         (decoding.encoding ? strlen(decoding.encoding) + 1 : 0));
    if (!file) {
        return LW_ERROR_MEMORY;
    }
    char *encoding = stpcpy(file->path, path) + 1;
    file->decoding = decoding;
    file->decoding.encoding =
        decoding.encoding ? memcpy(encoding, decoding.encoding, strlen(decoding.encoding)) : NULL;
    lw_status status = lw_observer_read(&file->observer, observer);
    if (status == LW_OK) {
        *out = file;
    } else {
        lw_text_file_free(file);
    }
    return status;
}

lw_status lw_text_file_open_with(lw_text_file **out, const char *path, lw_reader_options decoding,
                                 const lw_observer *observer)
{
    LW_TRY(create(out, path, decoding, observer));
    lw_status status = open_file(*out);
    if (status != LW_OK) {
        lw_text_file_free(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_text_file_open_spooled(lw_text_file **out, const char *path, const char *encoding,
                                    lw_spool *spool, uint64_t start, const lw_observer *observer)
{
    LW_TRY(create(out, path, (lw_reader_options){.encoding = encoding}, observer));
    lw_text_file *file = *out;
    file->rereadable = true;
    file->spool = spool;
    spool->users++;
    file->spool_start = start;
    file->size = spool->end - start;
    return LW_OK;
}

lw_status lw_text_file_open(lw_text_file **out, const char *path, const char *encoding,
                            const lw_observer *observer)
{
    lw_observer chosen;
    *out = NULL;
    LW_TRY(lw_observer_read(&chosen, observer));
    return lw_text_file_open_with(
        out, path, (lw_reader_options){.encoding = encoding, .option = lw_spell(&chosen, "encoding")},
        observer);
}

void lw_text_file_free(lw_text_file *file)
{
    if (file) {
        lw_text_file_close(file);
        lw_spool_release(file->spool);
        free(file);
    }
}

lw_status lw_text_file_wait(lw_text_file *file)
{
    if (!file->reader && !file->unspooling) {
        LW_TRY(open_reader(file));
    }
    if (file->piece_used == file->piece_length && !file->ended) {
        return file->unspooling ? unspool_piece(file) : read_piece(file);
    }
    return lw_check_cancelled(&file->observer);
}

lw_status lw_text_file_next(const char **text, size_t *length, lw_text_file *file)
{
    if (file->unspooling && file->piece_used > 0) {
        file->unspooling->starts_file = file->unspooling->starts_place = false;
    }
    LW_TRY(lw_text_file_wait(file));
    size_t left = file->piece_length - file->piece_used;
    *text = left > 0 ? file->piece + file->piece_used : "";
    *length =
        file->decoding.verbatim ? lw_min(left, LW_SLICE_BYTES) : lw_utf8_fit(*text, left, LW_SLICE_BYTES);
    file->piece_used += *length;
    return LW_OK;
}

lw_text_origin lw_text_file_origin(const lw_text_file *file)
{
    const lw_unspooling *u = file->unspooling;
    return u ? (lw_text_origin){*u->file ? u->file : NULL, *u->place.text ? u->place.text : NULL,
                                u->starts_file, u->starts_place}
             : (lw_text_origin){0};
}

uint64_t lw_text_file_done(const lw_text_file *file)
{
    if (file->piece_length == 0) {
        return file->piece_end;
    }
    uint64_t span = file->piece_end - file->piece_start;
    return file->piece_start + span * file->piece_used / file->piece_length;
}
