#include "cluster/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "cluster/child.h"

#define BEATS_IN_PATIENCE 5
#define LONGEST_BEAT 1.0

static struct {
    pthread_mutex_t lock; /* of the output too */
    pthread_cond_t woken;
    double beat_seconds;
    lw_worker_figures figures;
    size_t place;
    char key[LW_WORKER_KEY_BYTES];
    atomic_bool must_stop;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};

bool lw_is_worker(void)
{
    return getenv(LW_WORKER_VARIABLE) != NULL;
}

static void beat(void)
{
    uint64_t numbers[LW_WORKER_FIGURES];
    memcpy(numbers, &self.figures, sizeof numbers);
    printf("beat");
    for (size_t i = 0; i < LW_WORKER_FIGURES; i++) {
        printf(" %" PRIu64, numbers[i]);
    }
    printf("\n");
    (void)fflush(stdout);
}

static void obey(const char *line)
{
    if (strncmp(line, "wake ", strlen("wake ")) == 0) {
        char *key = NULL;
        self.place = strtoul(line + strlen("wake "), &key, 10);
        (void)snprintf(self.key, sizeof self.key, "%s", key + (*key == ' '));
        pthread_cond_signal(&self.woken);
    } else if (strcmp(line, "stop") == 0) {
        self.must_stop = true;
    }
}

/* The governor's lines are heard as it hears ours. Without it, nobody would ever end this process. */
static void *keep_in_touch(void *unused)
{
    lw_child governor = {.output = dup(STDIN_FILENO)};
    (void)fcntl(governor.output, F_SETFL, O_NONBLOCK);
    while (governor.output >= 0) {
        pthread_mutex_lock(&self.lock);
        for (const char *line = lw_child_hear(&governor); line; line = lw_child_hear(&governor)) {
            obey(line);
        }
        beat();
        pthread_mutex_unlock(&self.lock);
        struct pollfd watched = {.fd = governor.output, .events = POLLIN};
        (void)poll(&watched, 1, governor.output >= 0 ? (int)ceil(1e3 * self.beat_seconds) : 0);
    }
    (void)unused;
    _exit(EXIT_FAILURE);
}

lw_status lw_worker_stand_by(lw_worker_post *out, double patience)
{
    self.beat_seconds = fmin(patience / BEATS_IN_PATIENCE, LONGEST_BEAT);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_in_touch, NULL);
    if (error != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    pthread_detach(thread);
    pthread_mutex_lock(&self.lock);
    while (!self.key[0]) {
        pthread_cond_wait(&self.woken, &self.lock);
    }
    memcpy(out->key, self.key, sizeof out->key);
    out->folder = lw_format("%s/worker-%zu", getenv(LW_WORKER_VARIABLE), self.place);
    pthread_mutex_unlock(&self.lock);
    return out->folder ? LW_OK : LW_ERROR_MEMORY;
}

void lw_worker_announce(uint16_t port)
{
    pthread_mutex_lock(&self.lock);
    printf("ready %u\n", port);
    (void)fflush(stdout);
    pthread_mutex_unlock(&self.lock);
}

void lw_worker_report_stall(void)
{
    pthread_mutex_lock(&self.lock);
    printf("stalled\n");
    (void)fflush(stdout);
    pthread_mutex_unlock(&self.lock);
}

void lw_worker_show(const lw_worker_figures *figures)
{
    pthread_mutex_lock(&self.lock);
    self.figures = *figures;
    pthread_mutex_unlock(&self.lock);
}

bool lw_worker_must_stop(void)
{
    return self.must_stop;
}
