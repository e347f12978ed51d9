/* How a long call tells of its work, and hears that it should stop. */
#ifndef LONGWAVE_OBSERVER_H
#define LONGWAVE_OBSERVER_H

#include <longwave/common.h>

typedef enum lw_notice {
    LW_NOTICE_REMARK = 0, /* of passing interest, such as that a checkpoint is used */
    LW_NOTICE_NOTE = 1,   /* it bears on the result, as an option with no effect does */
    LW_NOTICE_WARNING = 2 /* something is lost, such as the tape */
} lw_notice;

/* Each callback may be NULL, and is called on the caller's thread. Whatever takes an observer copies it. */
typedef struct lw_observer {
    size_t size;
    /* One line, with no newline. */
    void (*on_notice)(void *user, lw_notice notice, const char *line);
    /* `total` is 0 if unknown, and `detail` may be empty. A NULL task says that the last one is over. */
    void (*on_progress)(void *user, const char *task, uint64_t done, uint64_t total, const char *detail);
    /* Asked at least every 128 tokens, and whenever a signal breaks into a wait for input. Once true, it
     * must stay so until the call has returned. */
    bool (*is_cancelled)(void *user);
    /* What your users call an option that a message names, such as "--tape-folder" for "tape_folder". NULL
     * keeps that name. One for "encoding" that ends in "=" is shown with its value in quotes. */
    const char *(*spell)(void *user, const char *option);
    void *user;
} lw_observer;

#define LW_OBSERVER_INIT                                                                                     \
    {                                                                                                        \
        sizeof(lw_observer), NULL, NULL, NULL, NULL, NULL                                                    \
    }

#endif
