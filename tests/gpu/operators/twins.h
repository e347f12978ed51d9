/* An array that is both on the host and on the device, so that an operator can run on each. */
#ifndef LW_TESTS_GPU_TWINS_H
#define LW_TESTS_GPU_TWINS_H

#include "operators/view.h"
#include "rig.h"

enum {
    HOST,
    DEVICE
};

typedef struct twin {
    lw_view on[2];
    uint8_t *memory[2]; /* with the gaps, which are 0xFF */
    size_t bytes;
} twin;

typedef enum twin_order {
    DENSE,
    PADDED,   /* rows with gaps between them */
    SCRAMBLED /* axes in any order and direction, with gaps */
} twin_order;

#define SHAPE(...)                                                                                           \
    ((lw_view){.rank = sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), .shape = {__VA_ARGS__}})

/* All 0xFF, which for floats is NaN. */
twin *twin_blank(lw_view shape, lw_item item, twin_order order);
twin *twin_normal(lw_view shape, lw_item item, twin_order order, float deviation);

/* The host's item with this number in row-major order. twin_send() takes changes to the device. */
void *twin_item(const twin *t, size_t index);
void twin_set(const twin *t, size_t index, float value);
void twin_send(const twin *t);

/* NULL for NULL. */
const lw_view *twin_view(const twin *t, int side);

/* The device's items are the host's, to this relative error or their type's rounding. It has NaNs in the same
 * places, and its gaps are untouched. With a tolerance of 0, the bytes are equal. */
#define AGREE(t, tolerance) twin_compare(t, tolerance, #t, __FILE__, __LINE__)
void twin_compare(const twin *t, double tolerance, const char *name, const char *file, int line);

/* Two calls, on the host and on the device, both give this status, with one message. */
#define BOTH_FAIL(status, host_call, device_call)                                                            \
    do {                                                                                                     \
        EXPECT((host_call) == (status), "the host's status is another");                                     \
        const char *host_message = twin_last_error();                                                        \
        EXPECT((device_call) == (status), "the device's status is another");                                 \
        EXPECT(strcmp(lw_last_error(), host_message) == 0, "\"%s\" is not \"%s\"", lw_last_error(),          \
               host_message);                                                                                \
    } while (0)

/* A copy of the message, which is then cleared. */
const char *twin_last_error(void);

#endif
