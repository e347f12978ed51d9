#include "cluster/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

/* Between fork() and exec, where other threads' locks may be held for ever. */
static void become(const lw_governor_settings *settings, char *const *environment, int input, int output,
                   pid_t parent)
{
    setpgid(0, 0); /* Ctrl-C is for the governor */
    prctl(PR_SET_PDEATHSIG, settings->has_launcher ? SIGTERM : SIGKILL);
    if (getppid() == parent && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0) {
        /* Clients' connections must close when the governor closes them. */
        closefrom(STDERR_FILENO + 1);
        (void)signal(SIGTTOU, SIG_IGN);
        execve(settings->command[0], settings->command, environment);
    }
    _exit(EXIT_FAILURE);
}

/* Ours, after one more variable. */
static char **environment_with(char *variable)
{
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char **all = variable ? lw_alloc(count + 2, sizeof *all) : NULL;
    if (all) {
        all[0] = variable;
        memcpy(all + 1, environ, count * sizeof *all);
    }
    return all;
}

lw_status lw_child_start(lw_child *out, const lw_governor_settings *settings)
{
    char *variable = lw_format("%s=%s", LW_WORKER_VARIABLE, settings->folder);
    char **environment = environment_with(variable);
    int to[2] = {-1, -1};
    int from[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t process = environment && pipe2(to, O_CLOEXEC) == 0 && pipe2(from, O_CLOEXEC) == 0 ? fork() : -1;
    if (process == 0) {
        become(settings, environment, to[0], from[1], parent);
    }
    int error = errno;
    free(environment);
    free(variable);
    close(to[0]);
    close(from[1]);
    if (process < 0) {
        close(to[1]);
        close(from[0]);
        return LW_FAIL(LW_ERROR_IO, "cannot start a worker: %s", strerror(error));
    }
    setpgid(process, process); /* it may not have got there yet */
    fcntl(to[1], F_SETFL, O_NONBLOCK);
    fcntl(from[0], F_SETFL, O_NONBLOCK);
    *out = (lw_child){.process = process, .input = to[1], .output = from[0]};
    return LW_OK;
}

void lw_child_say(const lw_child *child, const char *line)
{
    ssize_t written = write(child->input, line, strlen(line));
    (void)written;
}

const char *lw_child_hear(lw_child *child)
{
    child->heard_bytes -= child->taken_bytes;
    memmove(child->heard, child->heard + child->taken_bytes, child->heard_bytes);
    child->taken_bytes = 0;
    for (;;) {
        char *end = memchr(child->heard, '\n', child->heard_bytes);
        if (end) {
            *end = '\0';
            child->taken_bytes = (size_t)(end + 1 - child->heard);
            return child->heard;
        }
        if (child->output < 0) {
            return NULL;
        }
        child->heard_bytes %= sizeof child->heard; /* so long a line is a launcher's */
        ssize_t got =
            read(child->output, child->heard + child->heard_bytes, sizeof child->heard - child->heard_bytes);
        if (got == 0) {
            close(child->output);
            child->output = -1;
        }
        if (got <= 0) {
            return NULL;
        }
        child->heard_bytes += (size_t)got;
    }
}

void lw_child_end(const lw_child *child, bool gently)
{
    kill(-child->process, gently ? SIGTERM : SIGKILL);
    kill(-child->process, SIGCONT);
}

bool lw_child_reap(lw_child *child)
{
    /* Until it is waited for, its number names no other group. */
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)child->process, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0) {
        return false;
    }
    if (ended.si_pid != 0) {
        lw_child_end(child, false);
        waitpid(child->process, NULL, 0);
    }
    close(child->input);
    close(child->output);
    return true;
}
