#include "famine.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

static _Thread_local struct {
    bool is_on;
    bool lasts;
    size_t granted;
    size_t asked;
    size_t mapped_bytes;
    size_t threads;
} own;

void famine_begin(size_t granted, bool lasts)
{
    own.is_on = true;
    own.lasts = lasts;
    own.granted = granted;
    own.asked = 0;
}

size_t famine_end(void)
{
    own.is_on = false;
    return own.asked > own.granted ? own.asked - own.granted : 0;
}

size_t famine_mapped_bytes(void)
{
    return own.mapped_bytes;
}

size_t famine_threads(void)
{
    return own.threads;
}

static bool refuses(void)
{
    if (!own.is_on || own.asked++ < own.granted || (!own.lasts && own.asked > own.granted + 1)) {
        return false;
    }
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names of glibc, the sanitizers and the linker. */

/* These serve the whole process. */
#define REPLACE(name, parameters, arguments)                                                                 \
    void *__libc_##name parameters;                                                                          \
    __attribute__((weak)) void *__interceptor_##name parameters;                                             \
    __attribute__((visibility("default"))) void *name parameters;                                            \
    void *name parameters                                                                                    \
    {                                                                                                        \
        if (refuses()) {                                                                                     \
            return NULL;                                                                                     \
        }                                                                                                    \
        return __interceptor_##name ? __interceptor_##name arguments : __libc_##name arguments;              \
    }
REPLACE(malloc, (size_t bytes), (bytes))
REPLACE(calloc, (size_t count, size_t bytes), (count, bytes))
REPLACE(realloc, (void *block, size_t bytes), (block, bytes))

/* These serve only the code that is linked in. */
#define WRAP(type, name, parameters)                                                                         \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters

WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes))
{
    return refuses() ? NULL : __real_aligned_alloc(alignment, bytes);
}

WRAP(void *, reallocarray, (void *block, size_t count, size_t bytes))
{
    return refuses() ? NULL : __real_reallocarray(block, count, bytes);
}

WRAP(void *, mmap, (void *start, size_t bytes, int access, int flags, int descriptor, off_t offset))
{
    void *mapped = refuses() ? MAP_FAILED : __real_mmap(start, bytes, access, flags, descriptor, offset);
    own.mapped_bytes += mapped == MAP_FAILED ? 0 : bytes;
    return mapped;
}

WRAP(int, munmap, (void *start, size_t bytes))
{
    own.mapped_bytes -= bytes;
    return __real_munmap(start, bytes);
}

WRAP(int, pthread_create,
     (pthread_t * out, const pthread_attr_t *attributes, void *(*job)(void *), void *user))
{
    if (refuses()) {
        return EAGAIN;
    }
    bool was_on = own.is_on;
    own.is_on = false; /* a sanitizer's own allocations must not fail */
    int error = __real_pthread_create(out, attributes, job, user);
    own.is_on = was_on;
    own.threads += error == 0;
    return error;
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    own.threads--;
    return __real_pthread_join(thread, result);
}

/* NOLINTEND(bugprone-reserved-identifier) */
