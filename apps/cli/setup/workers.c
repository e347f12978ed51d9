#include "cli/setup/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cli/setup/load.h"
#include "cli/term/signals.h"
#include "server/proxy/protocol.h"

#define SECONDS_TO_SAVE 60.0 /* for workers that are stopping, with states to keep */
#define SECONDS_FOR_FOLDER 15.0

enum {
    NAP_MICROSECONDS = 10000,
    OPEN_FOLDERS = 4
};

static lw_status make_folder(cli_workers *w, const cli_settings *settings)
{
    if (settings->pool_folder) {
        w->folder = mkdir(settings->pool_folder, 0700) == 0 || errno == EEXIST
                        ? realpath(settings->pool_folder, NULL)
                        : NULL;
        return w->folder ? LW_OK
                         : LW_FAIL(LW_ERROR_IO, "%s: cannot keep states there: %s", settings->pool_folder,
                                   strerror(errno));
    }
    const char *parent = settings->chat.tape_folder ? settings->chat.tape_folder : getenv("TMPDIR");
    if (!parent || !*parent) {
        parent = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    }
    w->folder = lw_format("%s/longwave-XXXXXX", parent);
    LW_TRY(w->folder ? LW_OK : LW_ERROR_MEMORY);
    w->is_temporary = mkdtemp(w->folder) != NULL;
    return w->is_temporary
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO,
                         "%s: cannot keep the workers' states there: %s; --pool-folder gives another place",
                         parent, strerror(errno));
}

/* This program and its own arguments. Those are passed to a launcher as words, and are never part of its
 * script. */
static lw_status make_command(cli_workers *w, const cli_settings *settings)
{
    size_t count = 0;
    while (settings->words[count]) {
        count++;
    }
    w->program = realpath("/proc/self/exe", NULL);
    if (!w->program) {
        return LW_FAIL(LW_ERROR_IO, "cannot find this program, to start workers: %s", strerror(errno));
    }
    w->script = lw_format("exec %s \"$@\"", settings->launcher ? settings->launcher : "");
    char **next = w->command = lw_alloc(count + 14, sizeof(char *));
    LW_TRY(w->script && next ? LW_OK : LW_ERROR_MEMORY);
    if (settings->launcher) {
        char *const shell[] = {"/bin/sh", "-c", w->script, "longwave"};
        next = mempcpy(next, shell, sizeof shell);
    }
    *next++ = w->program;
    *next++ = "serve";
    if (!settings->launcher && settings->threads == 0) {
        (void)snprintf(w->threads, sizeof w->threads, "-t%zu",
                       lw_max(1, lw_usable_cores() / settings->workers));
        *next++ = w->threads;
    }
    if (cli_takes_own_default(settings)) { /* a launcher need not pass the environment on */
        *next++ = "--model";
        *next++ = (char *)settings->model;
    }
    next = mempcpy(next, settings->words, count * sizeof *next);
    if (w->revision) {
        *next++ = "--revision";
        *next++ = w->revision;
    }
    return LW_OK;
}

/* What is wrong with the options or the model is better heard once, and a download is better made once. All
 * workers get that revision, whatever is pulled later. */
static lw_status check_model(cli_workers *w, const cli_settings *settings)
{
    lw_model *description = NULL;
    LW_TRY(cli_describe_model(&description, settings));
    char *path = NULL;
    lw_model_request request = cli_model_request(settings);
    lw_status status = lw_locate_model(&path, &request, LW_HUB_ALL);
    status = status == LW_OK ? lw_name_model(description, &request, path) : status;
    w->revision = description->revision;
    description->revision = NULL;
    lw_model_free(description);
    free(path);
    return status;
}

lw_status cli_workers_start(cli_workers *out, const cli_settings *settings,
                            void (*say)(const char *format, ...))
{
    LW_TRY(check_model(out, settings));
    cli_catch_endings();
    LW_TRY(make_folder(out, settings));
    LW_TRY(make_command(out, settings));
    lw_governor_settings chosen = {
        out->command,       settings->launcher != NULL, out->folder, settings->workers, settings->standby,
        settings->parallel, settings->peer_timeout,     say};
    return lw_governor_start(&out->governor, &chosen, cli_until_interrupted, NULL);
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

void cli_workers_stop(cli_workers *workers)
{
    lw_governor_free(workers->governor, workers->is_temporary ? 0 : SECONDS_TO_SAVE);
    if (workers->is_temporary) {
        (void)nftw(workers->folder, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    }
    free(workers->command);
    free(workers->program);
    free(workers->script);
    free(workers->revision);
    free(workers->folder);
}

lw_status cli_worker_wake(cli_settings *out, lw_worker_post *post, const cli_settings *given)
{
    LW_TRY(lw_worker_stand_by(post, given->peer_timeout));
    *out = *given;
    out->host = "127.0.0.1";
    out->port = 0;
    out->pool_folder = post->folder;
    out->pool_disk = given->pool_disk / lw_max(given->workers, 1);
    out->body_limit = given->body_limit + SERVER_RESUME_BYTES;
    out->queue = cli_worker_queue(given);
    return LW_OK;
}

size_t cli_worker_queue(const cli_settings *settings)
{
    return lw_ceil_div(settings->queue, lw_max(settings->workers, 1));
}

void cli_worker_await_folder(const lw_worker_post *post)
{
    int folder = open(post->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline = lw_seconds() + SECONDS_FOR_FOLDER;
    while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           lw_seconds() < deadline) {
        usleep(NAP_MICROSECONDS);
    }
    close(folder);
}
