#include "cli/term/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Atomic, since any thread may be the one to run the handler. */
static atomic_bool interrupted;
static atomic_int ending;

/* A signal that comes after the flag was checked, but before a read blocks, wakes nobody. So an alarm keeps
 * breaking in until the interrupt has been dealt with. */
static void on_signal(int number)
{
    if (number == SIGTERM || number == SIGHUP) {
        ending = number;
    }
    if (number != SIGALRM) {
        interrupted = true;
    }
    if (interrupted) {
        alarm(1);
    }
}

void cli_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal}; /* without SA_RESTART */
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);

    action.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

void cli_catch_endings(void)
{
    struct sigaction action = {.sa_handler = on_signal};
    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);

    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) { /* as nohup leaves it */
        sigaction(SIGHUP, &action, NULL);
    }
}

bool cli_is_ending(void)
{
    return ending != 0;
}

int cli_interrupting_signal(void)
{
    return ending != 0 ? ending : SIGINT;
}

bool cli_interrupted(void)
{
    return interrupted;
}

lw_status cli_check_interrupt(void)
{
    return interrupted ? LW_CANCELLED : LW_OK;
}

bool cli_until_interrupted(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    (void)done;
    (void)total;
    return !interrupted;
}

void cli_clear_interrupt(void)
{
    interrupted = false;
    alarm(0);
}
