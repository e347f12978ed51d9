#include "input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "console.h"
#include "signals.h"

enum {
    /* Of a file, that are decoded ahead: the work of a moment, and days of reading for a model. */
    CHECKED_BYTES = 256 << 20
};

lw_reader_options cli_decoding(const char *encoding)
{
    return (lw_reader_options){.encoding = encoding, .option = cli_options[CLI_ENCODING].name};
}

bool cli_is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *cli_input_name(const cli_input *input)
{
    return cli_is_standard_input(input->path) ? "standard input" : input->path;
}

static void rewind_counts(cli_input *input)
{
    input->ended = false;
    input->piece_length = 0;
    input->piece_used = 0;
    input->piece_start = 0;
    input->piece_end = 0;
}

static lw_status open_reader(cli_input *input)
{
    uint64_t done = 0;
    LW_TRY(lw_reader_open(&input->reader, input->path, &input->decoding));
    lw_reader_progress(&done, &input->size, input->reader);
    rewind_counts(input);
    return LW_OK;
}

void cli_input_close(cli_input *input)
{
    if (input->reader) {
        lw_reader_close(input->reader);
        input->reader = NULL;
    }
}

static lw_status read_piece(cli_input *input)
{
    lw_status status = LW_CANCELLED;
    while (status == LW_CANCELLED) { /* a signal other than Ctrl-C is no reason to stop */
        LW_TRY(cli_check_interrupt());
        status = lw_reader_next(&input->piece, &input->piece_length, input->reader);
    }
    input->failed = status != LW_OK;
    LW_TRY(status);

    input->ended = input->piece_length == 0;
    input->piece_used = 0;
    input->piece_start = input->piece_end;
    lw_reader_progress(&input->piece_end, &input->size, input->reader);

    const char *note = lw_reader_note(input->reader);
    if (note && !input->noted) {
        cli_note("%s", note);
        input->noted = true;
    }
    return LW_OK;
}

/* Bytes that do not decode are better found now than after a download, or hours into the reading. */
static lw_status check_ahead(cli_input *input)
{
    while (!input->decoding.verbatim && !input->ended && input->piece_end < CHECKED_BYTES) {
        LW_TRY(read_piece(input));
    }
    cli_input_close(input); /* a thousand files must not take a thousand descriptors and buffers */
    rewind_counts(input);
    return LW_OK;
}

lw_status cli_input_open(cli_input *out, const char *path, lw_reader_options decoding)
{
    bool is_standard = cli_is_standard_input(path);
    *out = (cli_input){.path = path, .decoding = decoding, .rereadable = !is_standard && lw_is_file(path)};
    if (is_standard && isatty(STDIN_FILENO)) {
        cli_remark("reading from the terminal; end the text with Ctrl-D");
    }
    off_t start = is_standard ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    LW_TRY(open_reader(out));
    bool is_redirected = start >= 0 && out->size > 0;
    if (out->rereadable || is_redirected) {
        LW_TRY(check_ahead(out));
    }
    if (is_redirected && lseek(STDIN_FILENO, start, SEEK_SET) < 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s", cli_input_name(out), strerror(errno));
    }
    return LW_OK;
}

lw_status cli_input_wait(cli_input *input)
{
    if (!input->reader) {
        LW_TRY(open_reader(input));
    }
    if (input->piece_used == input->piece_length && !input->ended) {
        return read_piece(input);
    }
    return cli_check_interrupt();
}

lw_status cli_input_next(const char **text, size_t *length, cli_input *input)
{
    LW_TRY(cli_input_wait(input));
    size_t left = input->piece_length - input->piece_used;
    *text = left > 0 ? input->piece + input->piece_used : "";
    *length =
        input->decoding.verbatim ? lw_min(left, CLI_SLICE_BYTES) : lw_utf8_fit(*text, left, CLI_SLICE_BYTES);
    input->piece_used += *length;
    return LW_OK;
}

lw_status cli_input_encode(cli_input *input, lw_encoder *encoder, lw_span_kind kind)
{
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(cli_input_next(&text, &length, input));
        if (length == 0) {
            return lw_encoder_finish(encoder);
        }
        LW_TRY(lw_encoder_write(encoder, text, length, kind));
    }
}

/* Bytes of the file that have been handed out. */
static uint64_t bytes_done(const cli_input *input)
{
    if (input->piece_length == 0) {
        return input->piece_end;
    }
    uint64_t span = input->piece_end - input->piece_start;
    return input->piece_start + span * input->piece_used / input->piece_length;
}

lw_status cli_inputs_add(cli_inputs *inputs, const char *path, lw_reader_options decoding)
{
    cli_input *items = lw_resize(inputs->items, inputs->count + 1, sizeof *items);
    if (!items) {
        return LW_ERROR_MEMORY;
    }
    inputs->items = items;
    return cli_input_open(&items[inputs->count++], path, decoding);
}

lw_status cli_inputs_open(cli_inputs *out, const cli_texts *paths, lw_reader_options decoding)
{
    *out = (cli_inputs){0};
    size_t standard_inputs = 0;
    for (size_t i = 0; i < paths->count; i++) {
        standard_inputs += cli_is_standard_input(paths->items[i]);
    }
    if (standard_inputs > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "standard input can be read only once");
    }
    for (size_t i = 0; i < paths->count; i++) {
        LW_TRY(cli_inputs_add(out, paths->items[i], decoding));
    }
    return LW_OK;
}

void cli_inputs_close(cli_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        cli_input_close(&inputs->items[i]);
    }
    free(inputs->items);
    *inputs = (cli_inputs){0};
}

void cli_inputs_progress(uint64_t *done, uint64_t *total, const cli_inputs *inputs)
{
    *done = 0;
    *total = 0;
    bool sizes_known = true;
    for (size_t i = 0; i < inputs->count; i++) {
        const cli_input *input = &inputs->items[i];
        *done += bytes_done(input);
        *total += input->size;
        sizes_known = sizes_known && (input->rereadable || input->size > 0);
    }
    *total = sizes_known ? *total : 0;
}

void cli_tidy_text(char *text)
{
    static const char mark[] = "\xEF\xBB\xBF";
    if (!text) {
        return;
    }
    const char *from = text + (strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
    const char *end = from + strlen(from);

    /* The shell drops the last line ends, but stops at a CR. */
    if (end > from && end[-1] == '\r') {
        while (end > from && (end[-1] == '\r' || end[-1] == '\n')) {
            end--;
        }
    }
    for (; from < end; from++) {
        if (*from != '\r') {
            *text++ = *from;
        } else if (from[1] != '\n') {
            *text++ = '\n';
        }
    }
    *text = '\0';
}

lw_status cli_check_text(const char *name, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    for (size_t at = 0, bytes = 0; at < length; at += bytes) {
        if (lw_utf8_scan(&bytes, text + at, length - at) != LW_UTF8_VALID) {
            return LW_FAIL(
                LW_ERROR_ARGUMENT,
                "%s: the bytes at offset %zu are not UTF-8; convert it with iconv, since --encoding "
                "is only for files and pipes",
                name, at);
        }
    }
    return LW_OK;
}
