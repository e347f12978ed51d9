#include "piped.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "console.h"

enum {
    SILENT_MILLISECONDS = 2000
};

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
        if (cli_is_standard_input(paths->items[i]) ||
            (stat(paths->items[i], &file) == 0 && file.st_dev == standard.st_dev &&
             file.st_ino == standard.st_ino)) {
            return true;
        }
    }
    return false;
}

lw_status cli_add_pipe(cli_inputs *inputs, lw_reader_options decoding)
{
    if (!is_piped()) {
        return LW_OK;
    }
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, SILENT_MILLISECONDS) == 0) {
        cli_remark("waiting for text on standard input; if none is to come, give </dev/null");
    }
    LW_TRY(cli_inputs_add(inputs, "-", decoding));
    cli_input *added = &inputs->items[inputs->count - 1];
    LW_TRY(cli_input_wait(added));
    if (added->ended) {
        cli_input_close(added);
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
