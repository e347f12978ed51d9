#include "cli/setup/input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "cli/term/console.h"

enum {
    SILENT_MILLISECONDS = 2000
};

lw_reader_options cli_decoding(const char *encoding)
{
    return (lw_reader_options){.encoding = encoding, .option = cli_options[CLI_ENCODING].name};
}

lw_documents cli_documents(const cli_settings *settings)
{
    return (lw_documents){cli_decoding(settings->encoding), settings->chat.tape_folder,
                          .observer = &cli_observer};
}

lw_status cli_input_open(lw_text_file **out, const char *path, lw_documents documents)
{
    LW_TRY(lw_document_open_alone(out, path, documents));
    return lw_text_file_wait(*out);
}

lw_status cli_input_encode(lw_text_file *input, lw_encoder *encoder, lw_span_kind kind)
{
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_text_file_next(&text, &length, input));
        if (length == 0) {
            return lw_encoder_finish(encoder);
        }
        LW_TRY(lw_encoder_write(encoder, text, length, kind));
    }
}

lw_status cli_inputs_open(cli_inputs *out, const cli_texts *paths, lw_documents documents)
{
    *out = (cli_inputs){lw_alloc(paths->count + 2, sizeof *out->parts), 0};
    LW_TRY(out->parts ? LW_OK : LW_ERROR_MEMORY);
    size_t standard_inputs = 0;
    for (size_t i = 0; i < paths->count; i++) {
        standard_inputs += lw_is_standard_input(paths->items[i]);
    }
    if (standard_inputs > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "standard input can be read only once");
    }
    lw_status status = LW_OK;
    for (; out->count < paths->count && status == LW_OK; out->count++) {
        out->parts[out->count].kind = LW_PART_FILE;
        status = lw_document_open(&out->parts[out->count].file, paths->items[out->count], &documents);
    }
    lw_spool_release(documents.spool);
    return status;
}

void cli_inputs_close(cli_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        lw_text_file_free(inputs->parts[i].file);
    }
    free(inputs->parts);
    *inputs = (cli_inputs){0};
}

/* main() leaves a closed one open for writing only, as nohup leaves a terminal. */
static bool is_piped(void)
{
    return !isatty(STDIN_FILENO) && (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
}

bool cli_names_standard_input(const cli_texts *paths)
{
    struct stat standard = {0};
    (void)fstat(STDIN_FILENO, &standard);
    for (size_t i = 0; i < paths->count; i++) {
        struct stat file;
        if (lw_is_standard_input(paths->items[i]) ||
            (stat(paths->items[i], &file) == 0 && lw_is_same_file(&file, &standard))) {
            return true;
        }
    }
    return false;
}

lw_status cli_add_pipe(cli_inputs *inputs, lw_documents documents)
{
    if (!is_piped()) {
        return LW_OK;
    }
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, SILENT_MILLISECONDS) == 0) {
        cli_remark("waiting for text on standard input; if none is to come, give </dev/null");
    }
    lw_chat_part *added = &inputs->parts[inputs->count++];
    added->kind = LW_PART_FILE;
    LW_TRY(cli_input_open(&added->file, "-", documents));
    if (added->file->ended) {
        lw_text_file_free(added->file);
        inputs->count--;
    }
    return LW_OK;
}

static bool has_text(void)
{
    int waiting = 0;
    return is_piped() && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

lw_status cli_refuse_unread_pipe(const char *reason)
{
    return has_text()
               ? LW_FAIL(LW_ERROR_ARGUMENT,
                         "%s, but there is text on it; if that is not for Longwave, give </dev/null", reason)
               : LW_OK;
}

void cli_note_unread_pipe(const char *reason)
{
    if (has_text()) {
        cli_warn("%s, so the text that has come on it was not read", reason);
    }
}

size_t cli_inputs_add_prompt(cli_inputs *inputs, const char *prompt, bool is_raw)
{
    inputs->parts[inputs->count] = (lw_chat_part){is_raw ? LW_PART_MARKUP : LW_PART_TEXT, .text = prompt,
                                                  .length = prompt ? strlen(prompt) : 0};
    return inputs->count + (prompt != NULL);
}

void cli_tidy_text(char *text)
{
    if (!text) {
        return;
    }
    const char *from = text + lw_utf8_mark_bytes(text);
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
