#include "cli/term/console.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "cli/args/options.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"
#include "formats/json_text.h"

#define ERASE_LINE "\r\033[K"

enum {
    BAR_WIDTH = 16,
    USUAL_COLUMNS = 80
};

/* In seconds. */
static const double redraw_gap = 0.2;
static const double first_log_gap = 2;
static const double longest_log_gap = 60;

static bool is_quiet;
static bool is_keeping;
static json_t *warnings; /* NULL once memory has run out, so that no result lacks a warning */

static struct {
    lw_phrase task; /* empty between tasks */
    bool redraws;
    bool drawn;
    double start;
    double next;
    double gap;
    uint64_t first_done; /* a resumed download starts above 0 */
    uint64_t total;
} progress;

void cli_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

static void erase_progress(void)
{
    if (progress.drawn) {
        (void)fputs(ERASE_LINE, stderr);
        progress.drawn = false;
    }
}

void cli_blank_controls(char *line)
{
    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7F) {
            *c = ' ';
        } else if ((unsigned char)c[0] == 0xC2 && ((unsigned char)c[1] & 0xE0U) == 0x80) {
            memset(c, ' ', 2); /* U+0080 to U+009F */
        }
    }
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    char line[2 * LW_ERROR_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    cli_blank_controls(line);
    erase_progress();
    (void)fprintf(stderr, "%s\n", line);
}

void cli_insist(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void cli_tell(const char *format, ...)
{
    if (is_quiet) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 3, 0))) static void caution(cli_say_fn say, const char *label,
                                                          const char *format, va_list arguments)
{
    char line[2 * LW_ERROR_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    cli_add_warning(line);
    say("%s: %s", label, line);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    caution(cli_tell, "note", format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    caution(cli_insist, "warning", format, arguments);
    va_end(arguments);
}

static void start_progress(const char *task, uint64_t done, double now)
{
    const char *terminal = getenv("TERM");
    erase_progress();
    progress.task = lw_phrase_of("%s", task);
    progress.redraws = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    progress.start = now;
    progress.gap = progress.redraws ? redraw_gap : first_log_gap;
    progress.next = now + progress.gap;
    progress.first_done = done;
}

static lw_phrase share_done(uint64_t done, uint64_t total)
{
    if (total == 0) {
        return (lw_phrase){""};
    }
    double share = fmin((double)done / (double)total, 1);
    if (!progress.redraws) {
        return lw_phrase_of(" %d%%", (int)(share * 100));
    }
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '-', BAR_WIDTH);
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    return lw_phrase_of(" [%s] %d%%", bar, (int)(share * 100));
}

static lw_phrase time_left(uint64_t done, uint64_t total, double now)
{
    if (done <= progress.first_done || done >= total) {
        return (lw_phrase){""};
    }
    double pace = (now - progress.start) / (double)(done - progress.first_done);
    return lw_phrase_of(", %s left", lw_say_duration(pace * (double)(total - done)).text);
}

/* A line that wrapped could not be erased. */
static int usable_columns(void)
{
    struct winsize size = {0};
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (known ? size.ws_col : USUAL_COLUMNS) - 1;
}

void cli_progress(const char *task, uint64_t done, uint64_t total, const char *detail)
{
    if (is_quiet) {
        return;
    }
    double now = lw_seconds();
    if (strcmp(task, progress.task.text) != 0) {
        start_progress(task, done, now);
    } else if (total != progress.total) { /* it now counts something else */
        progress.start = now;
        progress.first_done = done;
    }
    progress.total = total;
    if (now < progress.next) {
        return;
    }

    lw_phrase line = lw_phrase_of("%s%s%s%s%s", task, share_done(done, total).text, *detail ? ": " : "",
                                  detail, time_left(done, total, now).text);
    cli_blank_controls(line.text);
    if (progress.redraws) {
        (void)fprintf(stderr, ERASE_LINE "%.*s", usable_columns(), line.text);
        progress.drawn = true;
    } else {
        (void)fprintf(stderr, "%s\n", line.text);
        progress.gap = fmin(2 * progress.gap, longest_log_gap);
    }
    progress.next = now + progress.gap;
}

void cli_progress_end(void)
{
    erase_progress();
    progress.task.text[0] = '\0';
}

void cli_keep_warnings(bool keeps)
{
    json_decref(warnings);
    warnings = keeps ? json_array() : NULL;
    is_keeping = keeps;
}

void cli_add_warning(const char *line)
{
    if (!is_keeping) {
        return;
    }
    json_t *added = lw_json_text(line);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (json_equal(json_array_get(warnings, i), added)) {
            json_decref(added);
            return;
        }
    }
    warnings = lw_json_append(warnings, added);
}

size_t cli_count_warnings(void)
{
    return json_array_size(warnings);
}

void cli_forget_warnings(size_t kept)
{
    while (json_array_size(warnings) > kept) {
        json_array_remove(warnings, kept);
    }
}

json_t *cli_json_with_warnings(json_t *object)
{
    return is_keeping ? lw_json_set(object, "warnings", json_copy(warnings)) : object;
}

static void on_notice(void *user, lw_notice notice, const char *line)
{
    (void)user;
    if (notice == LW_NOTICE_REMARK) {
        cli_remark("%s", line);
    } else {
        (notice == LW_NOTICE_NOTE ? cli_note : cli_warn)("%s", line);
    }
}

static void on_progress(void *user, const char *task, uint64_t done, uint64_t total, const char *detail)
{
    (void)user;
    if (task) {
        cli_progress(task, done, total, detail);
    } else {
        cli_progress_end();
    }
}

static bool is_cancelled(void *user)
{
    (void)user;
    return cli_interrupted();
}

/* Only `run` has --raw. */
static const char *spell(void *user, const char *option)
{
    (void)user;
    for (const cli_option *row = cli_options; row < cli_options + CLI_OPTION_COUNT; row++) {
        const char *name = row->name + strlen("--");
        size_t at = 0;
        while (name[at] && name[at] == (option[at] == '_' ? '-' : option[at])) {
            at++;
        }
        if (!name[at] && !option[at]) {
            return row == &cli_options[CLI_RAW] ? "run --raw" : row->name;
        }
    }
    return NULL;
}

const lw_observer cli_observer = {sizeof cli_observer, on_notice, on_progress, is_cancelled, spell, NULL};
