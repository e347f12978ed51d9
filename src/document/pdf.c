/* A PDF, through Poppler's pdftotext, which runs as a process of its own with no shell. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "document/html_parser.h"
#include "document/pdf_page.h"
#include "document/xml.h"
#include "textfile/place.h"

#define PROGRAM "pdftotext"
#define MOST_MEMORY (UINT64_C(4) << 30)

enum {
    MOST_PAGE_BYTES = 16 << 20,
    MOST_PAGE_WORDS = 1 << 18,
    MOST_SILENT_SECONDS = 120,
    POLL_MILLISECONDS = 100,
    NOT_RUN = 127, /* an exit status */
    NOT_ALLOWED = 3
};

typedef struct pdf_reading {
    lw_conversion *conversion;
    pid_t child;
    struct pollfd pipes[2]; /* its output, and its errors */
    char output[1 << 14];
    char errors[LW_ERROR_BYTES]; /* their start */
    size_t error_bytes;

    lw_pdf_page page;
    bool is_in_word;
    uint64_t pages;
    uint64_t empty_pages;
} pdf_reading;

/* The file is the child's standard input, so that no name can pass for an option or an address. */
static int spawn(pdf_reading *r, int file, const int ends[2])
{
    char *const words[] = {PROGRAM, "-bbox-layout", "-enc", "UTF-8", "/proc/self/fd/0", "-", NULL};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0) {
        return error;
    }
    const int streams[] = {file, ends[0], ends[1]};
    for (int i = 0; i < (int)LW_COUNT(streams) && error == 0; i++) {
        error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    }
    char own[PATH_MAX];
    const char *program = lw_find_carried(own, PROGRAM) ? own : PROGRAM;
    error = error == 0 ? posix_spawnp(&r->child, program, &actions, NULL, words, environ) : error;
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static lw_status start_program(pdf_reading *r, int file)
{
    int ends[2] = {-1, -1};
    int error = 0;
    for (size_t i = 0; i < LW_COUNT(ends); i++) {
        int pair[2] = {-1, -1};
        error = pipe2(pair, O_CLOEXEC) == 0 ? error : errno;
        r->pipes[i] = (struct pollfd){.fd = pair[0], .events = POLLIN};
        ends[i] = pair[1];
    }
    error = error == 0 ? spawn(r, file, ends) : error;
    for (size_t i = 0; i < LW_COUNT(ends); i++) {
        if (ends[i] >= 0) {
            close(ends[i]);
        }
    }
    if (error != 0) {
        r->child = 0;
        return LW_FAIL(LW_ERROR_IO, "%s: a PDF needs " PROGRAM ", of the package poppler-utils: %s",
                       r->conversion->name, strerror(error));
    }
    (void)prlimit(r->child, RLIMIT_AS, &(struct rlimit){MOST_MEMORY, MOST_MEMORY}, NULL);
    return LW_OK;
}

/* Gives the count of bytes, which is 0 unless some were ready. The pipe is closed at its end. */
static size_t take(struct pollfd *pipe, char *out, size_t room)
{
    ssize_t got = pipe->fd >= 0 && pipe->revents ? read(pipe->fd, out, room) : 0;
    if (pipe->fd >= 0 && pipe->revents && (got == 0 || (got < 0 && errno != EINTR))) {
        close(pipe->fd);
        pipe->fd = -1;
    }
    return got > 0 ? (size_t)got : 0;
}

static lw_status read_output(const char **text, size_t *length, void *user)
{
    pdf_reading *r = user;
    double start = lw_seconds();
    *text = r->output;
    *length = 0;
    while (*length == 0 && (r->pipes[0].fd >= 0 || r->pipes[1].fd >= 0)) {
        LW_TRY(lw_check_cancelled(r->conversion->documents->observer));
        if (lw_seconds() - start > MOST_SILENT_SECONDS) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: page %" PRIu64 " takes " PROGRAM " more than %d seconds",
                           r->conversion->name, r->pages + 1, MOST_SILENT_SECONDS);
        }
        if (poll(r->pipes, LW_COUNT(r->pipes), POLL_MILLISECONDS) > 0) {
            size_t kept = lw_min(take(&r->pipes[1], r->output, sizeof r->output),
                                 sizeof r->errors - 1 - r->error_bytes);
            memcpy(r->errors + r->error_bytes, r->output, kept);
            r->error_bytes += kept;
            *length = take(&r->pipes[0], r->output, sizeof r->output);
        }
    }
    return LW_OK;
}

static lw_box box_of(const char *const *attributes)
{
    static const char *const names[] = {"xmin", "ymin", "xmax", "ymax"};
    float at[LW_COUNT(names)];
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        const char *value = lw_html_attribute(attributes, names[i]);
        at[i] = value ? fminf(fmaxf(strtof(value, NULL), -1e9F), 1e9F) : 0;
    }
    return (lw_box){at[0], at[1], at[2], at[3]};
}

/* Word processors and browsers, as they name themselves. */
static bool keeps_words_whole(const char *const *attributes)
{
    static const char *const makers[] = {"Microsoft", "Word", "LibreOffice", "OpenOffice", "Skia/PDF"};
    const char *key = lw_html_attribute(attributes, "name");
    const char *value = lw_html_attribute(attributes, "content");
    bool keeps = false;
    for (size_t i = 0; key && value && i < LW_COUNT(makers); i++) {
        keeps |= lw_is_listed(key, " Creator Producer ") && strstr(value, makers[i]);
    }
    return keeps;
}

static lw_status on_start(void *user, const char *name, const char *const *attributes)
{
    pdf_reading *r = user;
    if (r->page.length > MOST_PAGE_BYTES || r->page.word_count > MOST_PAGE_WORDS) {
        return lw_refuse_damaged(r->conversion, "a page has far more text than fits on one");
    }
    r->is_in_word = strcmp(name, "word") == 0;
    if (r->is_in_word) {
        return lw_pdf_page_begin_word(&r->page, box_of(attributes));
    }
    if (lw_is_listed(name, " block line ")) {
        lw_pdf_page_begin(&r->page, *name == 'b' ? LW_PDF_BLOCK : LW_PDF_LINE);
    }
    r->page.keeps_words_whole |= strcmp(name, "meta") == 0 && keeps_words_whole(attributes);
    return LW_OK;
}

static lw_status on_end(void *user, const char *name)
{
    pdf_reading *r = user;
    lw_conversion *c = r->conversion;
    r->is_in_word = false;
    if (strcmp(name, "page") != 0) {
        return LW_OK;
    }
    lw_phrase place = lw_page_place(++r->pages);
    r->empty_pages += r->page.length == 0;
    (void)lw_show_progress(c->documents->observer, "converting", r->pages, 0, place.text);
    lw_begin_place(&c->writer, place);
    return lw_pdf_page_write(&r->page, &c->writer);
}

static lw_status on_text(void *user, const char *text, size_t length)
{
    pdf_reading *r = user;
    return r->is_in_word ? lw_pdf_page_add_text(&r->page, text, length) : LW_OK;
}

/* Gives the exit status, or -1 for a signal. A host that reaps every child leaves only the output to go by.
 */
static int end_program(pdf_reading *r, bool is_wanted)
{
    int result = 0;
    if (r->child > 0 && !is_wanted) {
        kill(r->child, SIGKILL);
    }
    for (size_t i = 0; i < LW_COUNT(r->pipes); i++) {
        if (r->pipes[i].fd >= 0) {
            close(r->pipes[i].fd);
        }
    }
    while (r->child > 0 && waitpid(r->child, &result, 0) < 0 && errno == EINTR) {
    }
    return WIFEXITED(result) ? WEXITSTATUS(result) : -1;
}

static lw_phrase first_fault(const pdf_reading *r)
{
    const char *fault = strstr(r->errors, "Syntax Error");
    fault = fault ? fault : r->errors;
    return lw_phrase_of("%.*s", (int)strcspn(fault, "\n"), fault);
}

static lw_status judge(const pdf_reading *r, int result)
{
    const lw_conversion *c = r->conversion;
    const lw_observer *observer = c->documents->observer;
    LW_TRY(lw_check_cancelled(observer));
    if (result == NOT_ALLOWED || (r->pages == 0 && strstr(r->errors, "password"))) {
        return lw_refuse_encrypted(c);
    }
    if (result == NOT_RUN) {
        return LW_FAIL(LW_ERROR_IO, "%s: " PROGRAM " cannot be run: %s", c->name, first_fault(r).text);
    }
    bool has_faults = strstr(r->errors, "Syntax Error") != NULL;
    if (result != 0 || r->pages == 0 || (has_faults && r->empty_pages == r->pages)) {
        return lw_refuse_damaged(c, *r->errors ? first_fault(r).text : PROGRAM " has failed on it");
    }
    if (r->empty_pages == r->pages) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the PDF has no text, so it is probably a scan; add some by OCR, as ocrmypdf does",
                       c->name);
    }
    if (has_faults) {
        lw_notify(observer, LW_NOTICE_WARNING, "%s has faults, so some of its text may be missing: %s",
                  c->name, first_fault(r).text);
    }
    if (r->empty_pages > 0) {
        lw_notify(observer, LW_NOTICE_NOTE, "%s has no text on %" PRIu64 " of its %" PRIu64 " pages", c->name,
                  r->empty_pages, r->pages);
    }
    return LW_OK;
}

lw_status lw_convert_pdf(lw_conversion *c, lw_file_part file)
{
    pdf_reading r = {.conversion = c};
    lw_status status = start_program(&r, file.descriptor);
    if (status == LW_OK) {
        status = lw_html_parse(c, &(lw_html_visitor){on_start, on_end, on_text, read_output, &r});
    }
    int result = end_program(&r, status == LW_OK);
    lw_pdf_page_free(&r.page);
    return status == LW_OK ? judge(&r, result) : status;
}
