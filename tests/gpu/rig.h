/* What the checks of a device share. They need no library, so that they build wherever there is a GPU.
 *
 *     check_x [--device NAME] [--small] [CHECK]...
 *
 * The device is "opencl" by default. With no CHECK, all run. */
#ifndef LW_TESTS_GPU_RIG_H
#define LW_TESTS_GPU_RIG_H

#include "base/numbers.h"
#include "gpu/runtime/device.h"

typedef struct rig_check {
    const char *name;
    void (*run)(void);
} rig_check;

/* Returns the exit status. */
int rig_main(int argc, char **argv, const rig_check *checks, size_t count);

extern const char *rig_device;
extern lw_gpu *rig_gpu;

/* Only the least sizes that reach every path, for a simulator. */
extern bool rig_small;

/* Counts a failure, and goes on. */
#define EXPECT(holds, ...) ((holds) ? (void)0 : rig_fail(__FILE__, __LINE__, __VA_ARGS__))
void rig_fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Ends the program unless the call gives LW_OK. */
#define MUST(call) rig_must((call), __FILE__, __LINE__)
void rig_must(lw_status status, const char *file, int line);

/* The memory below lasts until the end of the check. */

/* Zeros. */
void *rig_alloc(size_t count, size_t item_bytes);

/* A copy on the device, between guard values that are examined at the end. With NULL, it is all 0xFF: NaNs.
 */
void *rig_upload(const void *data, size_t bytes);
void *rig_download(const void *device, size_t bytes);

/* Seeded afresh for each check: a number below `end`; normal values with a deviation. */
size_t rig_below(size_t end);
float *rig_normal(size_t count, float deviation);

/* |got - wanted| / |wanted|, over all the values; infinite if one is not finite. */
double rig_error(const float *got, const float *wanted, size_t count);

#endif
