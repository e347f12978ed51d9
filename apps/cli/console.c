#include "console.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "warnings.h"
#include "wording.h"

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

static struct {
    bool active;
    bool redraws;
    bool drawn;
    double start;
    double next;
    double gap;
    uint64_t first_done; /* a resumed download starts above 0 */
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

/* Names come from files and servers, and must neither add a line nor steer the terminal. */
static void blank_controls(char *line)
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
    blank_controls(line);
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

static void start_progress(uint64_t done, double now)
{
    const char *terminal = getenv("TERM");
    progress.active = true;
    progress.redraws = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    progress.start = now;
    progress.gap = progress.redraws ? redraw_gap : first_log_gap;
    progress.next = now + progress.gap;
    progress.first_done = done;
}

static cli_phrase share_done(uint64_t done, uint64_t total)
{
    if (total == 0) {
        return (cli_phrase){""};
    }
    double share = fmin((double)done / (double)total, 1);
    if (!progress.redraws) {
        return cli_format(" %d%%", (int)(share * 100));
    }
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '-', BAR_WIDTH);
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    return cli_format(" [%s] %d%%", bar, (int)(share * 100));
}

static cli_phrase time_left(uint64_t done, uint64_t total, double now)
{
    if (done <= progress.first_done || done >= total) {
        return (cli_phrase){""};
    }
    double pace = (now - progress.start) / (double)(done - progress.first_done);
    return cli_format(", %s left", cli_duration(pace * (double)(total - done)).text);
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
    if (!progress.active) {
        start_progress(done, now);
    }
    if (now < progress.next) {
        return;
    }

    cli_phrase line = cli_format("%s%s%s%s%s", task, share_done(done, total).text, *detail ? ": " : "",
                                 detail, time_left(done, total, now).text);
    blank_controls(line.text);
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
    progress.active = false;
}
