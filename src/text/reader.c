#include "text/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "text/sniff.h"
#include "text/utf8.h"

enum {
    READ_BYTES = 1 << 14
};

/* Windows-1252 from 0x80 to 0x9F, where it differs from Latin-1. Its five holes stand for themselves. */
static const uint16_t windows_1252[32] = {
    0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008D, 0x017D, 0x008F, 0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178,
};

struct lw_reader {
    char *name;
    int descriptor;
    bool owns_descriptor;
    bool verbatim;
    bool ended;
    uint64_t done; /* bytes that have left `input` */
    uint64_t total;

    const lw_encoding *encoding; /* NULL until it is known */
    bool judged;                 /* the whole head has been seen, and is text */
    bool after_return;           /* the last character was a CR */
    bool note_taken;
    char note[LW_ERROR_BYTES];

    size_t head_length;
    size_t input_length;
    size_t output_length;
    uint8_t head[LW_HEAD_BYTES];
    uint8_t input[READ_BYTES];
    char output[LW_MENDED_BYTES(READ_BYTES)];
};

/* One read, which takes whatever has arrived. */
static lw_status fill(lw_reader *reader)
{
    uint8_t *space = reader->input + reader->input_length;
    ssize_t got = read(reader->descriptor, space, READ_BYTES - reader->input_length);
    if (got < 0) {
        return LW_FAIL(errno == EINTR ? LW_CANCELLED : LW_ERROR_IO, "%s: %s", reader->name, strerror(errno));
    }
    size_t kept = lw_min((size_t)got, LW_HEAD_BYTES - reader->head_length);
    memcpy(reader->head + reader->head_length, space, kept);
    reader->head_length += kept;
    reader->input_length += (size_t)got;
    reader->ended = got == 0;
    return LW_OK;
}

/* A slow pipe's text is passed on before its head is complete, but the verdict is on the same bytes as a
 * file's.
 */
static lw_status judge(lw_reader *reader)
{
    if (reader->judged || reader->verbatim) {
        return LW_OK;
    }
    if (reader->head_length < LW_HEAD_BYTES && !reader->ended) {
        reader->encoding = lw_sniff_early(reader->head, reader->head_length);
        return LW_OK;
    }
    LW_TRY(lw_sniff(&reader->encoding, reader->head, reader->head_length, reader->name));
    reader->judged = true;
    return LW_OK;
}

static void put_code(lw_reader *reader, uint32_t code)
{
    if (code != '\n' || !reader->after_return) {
        reader->output_length +=
            lw_utf8_put(reader->output + reader->output_length, code == '\r' ? '\n' : code);
    }
    reader->after_return = code == '\r';
}

static void put_substitute(lw_reader *reader, size_t at, uint32_t code, const char *how)
{
    if (reader->note[0] == '\0') {
        (void)snprintf(reader->note, sizeof reader->note,
                       "%.800s: bytes that are not %s, the first at offset %" PRIu64 ", were read as %s",
                       reader->name, reader->encoding->name, reader->done + at, how);
    }
    put_code(reader, code);
}

/* This and the next convert one character, and return the bytes it took, or 0 if more must come first. */
static size_t convert_narrow(lw_reader *reader, size_t at)
{
    uint8_t byte = reader->input[at];
    if (byte < 0x80) {
        put_code(reader, byte);
        return 1;
    }
    size_t bytes = 0;
    lw_utf8_verdict verdict =
        lw_utf8_scan(&bytes, (const char *)reader->input + at, reader->input_length - at);
    if (verdict == LW_UTF8_UNFINISHED && !reader->ended) {
        return 0;
    }
    if (verdict != LW_UTF8_VALID) {
        put_substitute(reader, at, byte < 0xA0 ? windows_1252[byte - 0x80] : byte, "Windows-1252");
        return 1;
    }
    memcpy(reader->output + reader->output_length, reader->input + at, bytes);
    reader->output_length += bytes;
    reader->after_return = false;
    return bytes;
}

static size_t convert_wide(lw_reader *reader, size_t at)
{
    const lw_encoding *encoding = reader->encoding;
    size_t bytes = encoding->unit_bytes;
    size_t left = reader->input_length - at;
    uint32_t code = left >= bytes ? lw_read_unit(encoding, reader->input + at) : UINT32_MAX;
    bool starts_pair = bytes == 2 && code >> 10 == 0xD800 >> 10;
    if (left < (starts_pair ? 4 : bytes) && !reader->ended) {
        return 0;
    }
    uint32_t second = starts_pair && left >= 4 ? lw_read_unit(encoding, reader->input + at + 2) : 0;
    if (second >> 10 == 0xDC00 >> 10) {
        put_code(reader, 0x10000 + ((code - 0xD800) << 10) + (second - 0xDC00));
        return 4;
    }
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
        put_substitute(reader, at, LW_REPLACEMENT, "U+FFFD");
    } else {
        put_code(reader, code);
    }
    return lw_min(bytes, left);
}

/* Moves all the whole characters of the input to the output. */
static void convert(lw_reader *reader)
{
    size_t at = 0;
    if (reader->verbatim) {
        at = reader->input_length;
        reader->output_length = at;
        memcpy(reader->output, reader->input, at);
    } else if (reader->encoding) {
        at = reader->done == 0 ? reader->encoding->mark_bytes : 0;
        for (size_t taken = 1; taken > 0 && at < reader->input_length; at += taken) {
            taken = reader->encoding->unit_bytes == 1 ? convert_narrow(reader, at) : convert_wide(reader, at);
        }
    }
    reader->done += at;
    reader->input_length -= at;
    memmove(reader->input, reader->input + at, reader->input_length);
}

static lw_status start(lw_reader *reader, const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    reader->name = lw_format("%s", standard ? "standard input" : path);
    if (!reader->name) {
        return LW_ERROR_MEMORY;
    }
    reader->descriptor = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    reader->owns_descriptor = !standard && reader->descriptor >= 0;
    struct stat about;
    if (reader->descriptor < 0 || fstat(reader->descriptor, &about) != 0) {
        int error = errno;
        lw_status status = lw_fail_to_open(reader->name, error);
        return error == EINTR ? LW_CANCELLED : status;
    }
    if (S_ISDIR(about.st_mode)) {
        return LW_FAIL(LW_ERROR_IO, "%s: this is a folder, not a text file; name the files in it",
                       reader->name);
    }
    if (!S_ISREG(about.st_mode)) {
        return LW_OK;
    }
    off_t position = lseek(reader->descriptor, 0, SEEK_CUR);
    reader->total = position >= 0 && position < about.st_size ? (uint64_t)(about.st_size - position) : 0;
    while (reader->head_length < LW_HEAD_BYTES && !reader->ended) {
        LW_TRY(fill(reader));
    }
    return judge(reader);
}

lw_status lw_reader_open(lw_reader **out, const char *path, bool verbatim)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    (*out)->verbatim = verbatim;
    lw_status status = start(*out, path);
    if (status != LW_OK) {
        lw_reader_close(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_reader_next(const char **text, size_t *length, lw_reader *reader)
{
    *text = reader->output;
    *length = 0;
    reader->output_length = 0;
    for (;;) {
        LW_TRY(judge(reader));
        convert(reader);
        if (reader->output_length > 0 || reader->ended) {
            *length = reader->output_length;
            return LW_OK;
        }
        LW_TRY(fill(reader));
    }
}

const char *lw_reader_take_note(lw_reader *reader)
{
    if (reader->note[0] == '\0' || reader->note_taken) {
        return NULL;
    }
    reader->note_taken = true;
    return reader->note;
}

void lw_reader_progress(uint64_t *done, uint64_t *total, const lw_reader *reader)
{
    *done = reader->done;
    *total = reader->total >= reader->done ? reader->total : 0; /* a file may grow while it is read */
}

void lw_reader_close(lw_reader *reader)
{
    if (!reader) {
        return;
    }
    if (reader->owns_descriptor) {
        close(reader->descriptor);
    }
    free(reader->name);
    free(reader);
}
