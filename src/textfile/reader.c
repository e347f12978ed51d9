#include "textfile/reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/c_locale.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "base/wording.h"
#include "textfile/sniff.h"

#define IGNORE "//IGNORE"

enum {
    READ_BYTES = 1 << 14,
    NAME_BYTES = 64,
    LAST_CODE = 0x10FFFF
};

typedef struct encoding {
    char name[NAME_BYTES];
    bool ignores;
} encoding;

struct lw_reader {
    lw_reader_options options;
    char *name;
    int descriptor;
    bool owns_descriptor;
    bool has_part; /* which is read in place of that */
    lw_file_part part;
    bool ended;
    uint64_t done; /* bytes that have left `input` */
    uint64_t total;

    encoding encoding;
    iconv_t converter; /* NULL until it is known whether there is a mark */
    size_t unit_bytes;
    bool is_marked;
    bool flows;        /* the head is text so far */
    bool judged;       /* the whole head has been seen, and is text */
    bool is_stuck;     /* the input starts with bytes that do not decode */
    bool after_return; /* the last character was a CR */
    char note[LW_ERROR_BYTES];

    size_t head_length;
    size_t input_length;
    size_t output_length;
    uint8_t head[LW_HEAD_BYTES];
    char input[READ_BYTES];
    wchar_t codes[READ_BYTES];
    char output[READ_BYTES * LW_UTF8_MAX_BYTES];
};

static encoding parse_encoding(const char *given)
{
    given = given ? given : "UTF-8";
    const char *suffix = strstr(given, "//");
    locale_t hosts = lw_use_c_locale(); /* in Turkish, "I" is not the capital of "i" */
    encoding parsed = {.ignores = suffix && strcasecmp(suffix, IGNORE) == 0};
    uselocale(hosts);
    size_t length = strlen(given) - (parsed.ignores ? strlen(IGNORE) : 0);
    (void)snprintf(parsed.name, sizeof parsed.name, "%.*s", (int)length, given);
    return parsed;
}

/* To WCHAR_T, since glibc then needs no gconv module for UTF-8. */
static lw_status open_converter(iconv_t *out, const char *name)
{
    errno = EINVAL;
    bool is_name = isalnum((unsigned char)name[0]) && !strchr(name, '/'); /* "" would be the locale's */
    iconv_t converter = is_name ? iconv_open("WCHAR_T", name) : NULL;
    *out = (intptr_t)converter == -1 ? NULL : converter;
    if (*out) {
        return LW_OK;
    }
    if (errno == ENOMEM) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory to decode %s", name);
    }
    if (errno != EINVAL) {
        return LW_FAIL(LW_ERROR_IO, "cannot decode %s: %s", name, strerror(errno));
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED,
                   "this system's iconv has no encoding '%s'; 'iconv -l' lists those that it has", name);
}

/* --encoding GBK, or encoding="GBK" */
static lw_phrase naming(const char *option, const char *name, const char *suffix)
{
    const char *equals = strrchr(option, '=');
    return equals && !equals[1] ? lw_phrase_of("%s\"%s%s\"", option, name, suffix)
                                : lw_phrase_of("%s %s%s", option, name, suffix);
}

lw_status lw_reader_check_encoding(const lw_reader_options *options)
{
    if (!options->encoding) {
        return LW_OK;
    }
    iconv_t converter = NULL;
    lw_status status = open_converter(&converter, parse_encoding(options->encoding).name);
    if (status == LW_OK) {
        iconv_close(converter);
    }
    return status == LW_ERROR_UNSUPPORTED ? LW_ERROR_ARGUMENT : status;
}

/* The one place where bytes become characters. Moves `*bytes` past those that it took, or, given NULL, gives
 * what the converter holds back and resets it. Returns 0, or why it stopped: an errno of iconv(). */
static int decode(wchar_t *codes, size_t *count, size_t room, char **bytes, size_t length, iconv_t converter)
{
    char *out = (char *)codes;
    size_t free_bytes = room * sizeof *codes;
    int error = iconv(converter, bytes, &length, &out, &free_bytes) == (size_t)-1 ? errno : 0;
    *count = room - free_bytes / sizeof *codes;
    return error;
}

/* A NUL is one unit of zeros in any encoding that has it. */
static size_t measure_unit(iconv_t converter)
{
    char zeros[sizeof(uint32_t)] = {0};
    char *end = zeros;
    wchar_t code = 0;
    size_t count = 0;
    (void)decode(&code, &count, 1, &end, sizeof zeros, converter);
    (void)decode(&code, &count, 1, NULL, 0, converter);
    return lw_max((size_t)(end - zeros), 1);
}

static void consume(lw_reader *reader, size_t bytes)
{
    reader->done += bytes;
    reader->input_length -= bytes;
    memmove(reader->input, reader->input + bytes, reader->input_length);
}

static lw_status choose_encoding(lw_reader *reader)
{
    const lw_byte_order_mark *mark = lw_sniff_mark(reader->head, reader->head_length);
    if (mark) {
        (void)snprintf(reader->encoding.name, sizeof reader->encoding.name, "%s", mark->encoding);
    }
    lw_status status = open_converter(&reader->converter, reader->encoding.name);
    if (status != LW_OK) {
        return LW_FAIL(status, "%s: %s", reader->name, lw_last_error());
    }
    reader->is_marked = mark != NULL;
    reader->unit_bytes = measure_unit(reader->converter);
    consume(reader, mark ? mark->length : 0);
    return LW_OK;
}

/* One read, which takes whatever has arrived. Whoever shares the descriptor may have made it non-blocking. */
static lw_status fill(lw_reader *reader)
{
    char *space = reader->input + reader->input_length;
    struct pollfd source = {.fd = reader->descriptor, .events = POLLIN};
    ssize_t got = 0;
    do {
        size_t room = READ_BYTES - reader->input_length;
        got = reader->has_part ? lw_file_part_read(space, &reader->part, room)
                               : read(reader->descriptor, space, room);
    } while (got < 0 && errno == EAGAIN && poll(&source, 1, -1) >= 0);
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

static lw_status check_head(const lw_reader *reader)
{
    LW_TRY(lw_sniff_kind(reader->head, reader->head_length, reader->unit_bytes, reader->name));
    if (!lw_sniff_is_binary(reader->head, reader->head_length, reader->unit_bytes)) {
        return LW_OK;
    }
    lw_set_error("%s: this is binary data (it is full of NUL or control bytes), not text; give a plain text "
                 "file instead",
                 reader->name);
    const char *option = reader->options.option;
    return option && reader->unit_bytes == 1
               ? LW_FAIL(LW_ERROR_FORMAT, "%s, or %s if it is UTF-16 with no byte-order mark",
                         lw_last_error(), naming(option, "UTF-16LE", "").text)
               : LW_ERROR_FORMAT;
}

/* A slow pipe's text is passed on before its head is complete, but the verdict is on the same bytes as a
 * file's. */
static lw_status judge(lw_reader *reader)
{
    if (reader->judged || reader->options.verbatim) {
        return LW_OK;
    }
    bool is_whole = reader->head_length == LW_HEAD_BYTES || reader->ended;
    if (!is_whole && (reader->flows || lw_sniff_needs_more(reader->head, reader->head_length))) {
        return LW_OK;
    }
    if (!reader->converter) {
        LW_TRY(choose_encoding(reader));
    }
    lw_status status = check_head(reader);
    reader->flows = status == LW_OK;
    reader->judged = reader->flows && is_whole;
    return is_whole ? status : LW_OK;
}

static lw_status refuse_bytes(const lw_reader *reader)
{
    const char *option = reader->options.option;
    const char *name = reader->encoding.name;
    lw_set_error("%.700s: the bytes at offset %" PRIu64 " are not %s", reader->name, reader->done, name);
    if (!option) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s; convert it to UTF-8, for example with iconv", lw_last_error());
    }
    if (reader->is_marked) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s, which its byte-order mark names; %s passes over them",
                       lw_last_error(), naming(option, name, IGNORE).text);
    }
    return LW_FAIL(LW_ERROR_FORMAT,
                   "%s; name its encoding, as in %s (or CP932, GBK, KOI8-R, ...), or pass over "
                   "stray bytes with %s",
                   lw_last_error(), naming(option, "WINDOWS-1252", "").text,
                   naming(option, name, IGNORE).text);
}

/* Decodes as many bytes as it can, and adds to the `*count` codes. Returns as decode() does. */
static int decode_valid(size_t *count, char **bytes, lw_reader *reader)
{
    char *start = *bytes;
    size_t length = (size_t)(reader->input + reader->input_length - start);
    wchar_t *codes = reader->codes + *count;
    size_t made = 0;
    int error = decode(codes, &made, READ_BYTES - *count, bytes, length, reader->converter);

    /* glibc takes the UTF-8 and UCS-4 of old, which went beyond Unicode. Neither has a state to upset. */
    for (size_t i = 0; i < made; i++) {
        uint32_t code = (uint32_t)codes[i];
        if (code > LAST_CODE || code >> 11 == 0xD800 >> 11) {
            *bytes = start;
            (void)decode(codes, &made, i, bytes, length, reader->converter);
            error = EILSEQ;
        }
    }
    *count += made;
    return error;
}

/* Returns the count of codes. iconv's own //IGNORE tells nothing of what it drops, and fails at a cut-off
 * end. */
static size_t decode_input(lw_reader *reader)
{
    size_t count = 0;
    char *next = reader->input;
    const char *end = reader->input + reader->input_length;
    while (next < end && !reader->is_stuck) {
        int error = decode_valid(&count, &next, reader);
        if (error == 0 || error == E2BIG || (error == EINVAL && !reader->ended)) {
            break;
        }
        reader->is_stuck = !reader->encoding.ignores;
        if (reader->encoding.ignores && reader->note[0] == '\0') {
            (void)snprintf(reader->note, sizeof reader->note,
                           "%.800s: bytes that are not %s are passed over, the first at offset %" PRIu64,
                           reader->name, reader->encoding.name,
                           reader->done + (size_t)(next - reader->input));
        }
        next += reader->is_stuck ? 0 : lw_min(reader->unit_bytes, (size_t)(end - next));
    }
    consume(reader, (size_t)(next - reader->input));

    size_t held = 0; /* a letter may have waited for its accent */
    if (reader->is_stuck || (reader->ended && reader->input_length == 0)) {
        (void)decode(reader->codes + count, &held, READ_BYTES - count, NULL, 0, reader->converter);
    }
    return count + held;
}

static void put_code(lw_reader *reader, uint32_t code)
{
    if (code != '\n' || !reader->after_return) {
        reader->output_length +=
            lw_utf8_put(reader->output + reader->output_length, code == '\r' ? '\n' : code);
    }
    reader->after_return = code == '\r';
}

/* Moves the whole characters of the input to the output. */
static void convert(lw_reader *reader)
{
    if (reader->options.verbatim) {
        reader->output_length = reader->input_length;
        memcpy(reader->output, reader->input, reader->input_length);
        consume(reader, reader->input_length);
    } else if (reader->flows) {
        size_t count = decode_input(reader);
        for (size_t i = 0; i < count; i++) {
            put_code(reader, (uint32_t)reader->codes[i]);
        }
    }
}

static lw_status read_head(lw_reader *reader)
{
    while (reader->head_length < LW_HEAD_BYTES && !reader->ended) {
        LW_TRY(fill(reader));
    }
    return judge(reader);
}

static lw_status start(lw_reader *reader, const char *path, const lw_file_part *part)
{
    LW_TRY(lw_reader_check_encoding(&reader->options));
    reader->encoding = parse_encoding(reader->options.encoding);
    bool standard = !part && strcmp(path, "-") == 0;
    reader->name = lw_format("%s", standard ? "standard input" : path);
    if (!reader->name) {
        return LW_ERROR_MEMORY;
    }
    if (part) {
        reader->has_part = true;
        reader->part = *part;
        reader->total = part->length;
        return read_head(reader);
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
    return read_head(reader);
}

static lw_status open_reader(lw_reader **out, const char *path, const lw_file_part *part,
                             const lw_reader_options *options)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    (*out)->options = options ? *options : (lw_reader_options){0};
    lw_status status = start(*out, path, part);
    if (status != LW_OK) {
        lw_reader_close(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_reader_open(lw_reader **out, const char *path, const lw_reader_options *options)
{
    return open_reader(out, path, NULL, options);
}

lw_status lw_reader_open_part(lw_reader **out, const char *name, lw_file_part part,
                              const lw_reader_options *options)
{
    return open_reader(out, name, &part, options);
}

lw_status lw_reader_next(const char **text, size_t *length, lw_reader *reader)
{
    *text = reader->output;
    *length = 0;
    reader->output_length = 0;
    for (;;) {
        LW_TRY(judge(reader));
        convert(reader);
        if (reader->is_stuck && (reader->output_length == 0 || !reader->options.salvages)) {
            LW_TRY(reader->judged ? LW_OK : check_head(reader));
            return refuse_bytes(reader);
        }
        if (reader->output_length > 0 || reader->ended) {
            *length = reader->output_length;
            return LW_OK;
        }
        LW_TRY(fill(reader));
    }
}

const char *lw_reader_note(const lw_reader *reader)
{
    return reader->note[0] ? reader->note : NULL;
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
    if (reader->converter) {
        iconv_close(reader->converter);
    }
    free(reader->name);
    free(reader);
}

static lw_status read_all(char **text, size_t *length, lw_reader *reader, size_t limit)
{
    size_t capacity = 0;
    for (size_t more = 1; more > 0 && *length <= limit; *length += more) {
        const char *piece = NULL;
        LW_TRY(lw_reader_next(&piece, &more, reader));
        LW_TRY(LW_RESERVE(*text, capacity, *length + more + 1));
        memcpy(*text + *length, more > 0 ? piece : "", more);
        (*text)[*length + more] = '\0';
    }
    return LW_OK;
}

lw_status lw_read_text(char **text, size_t *length, const char *path, size_t limit, const char *what)
{
    *text = NULL;
    *length = 0;
    lw_reader *reader = NULL;
    LW_TRY(lw_reader_open(&reader, path, NULL));
    lw_status status = read_all(text, length, reader, limit);
    lw_reader_close(reader);
    LW_TRY(status);
    return *length <= limit ? LW_OK
                            : LW_FAIL(LW_ERROR_FORMAT, "%s: %s has at most %zu bytes", path, what, limit);
}
