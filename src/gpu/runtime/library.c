#include "gpu/runtime/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"

lw_status lw_library_load(void *functions, const char *file, const char *const *names, size_t count)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return LW_FAIL(LW_ERROR_DEVICE, "%s", dlerror());
    }
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) {
            return LW_FAIL(LW_ERROR_DEVICE, "%s is too old: it lacks %s", file, names[i]);
        }
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return LW_OK;
}
