/* Drivers are loaded when they are first wanted, so that the program starts on a machine with none. */
#ifndef LW_GPU_RUNTIME_LIBRARY_H
#define LW_GPU_RUNTIME_LIBRARY_H

#include <longwave/common.h>

/* For a list of functions, LIST(X): their pointers as fields, and their names. A header may have made a name
 * a macro for its latest version. */
#define LW_FUNCTION_FIELD(name) __typeof__(name) *(name);
#define LW_FUNCTION_NAME(name) LW_QUOTED(name),
#define LW_QUOTED(name) #name

/* Fills a struct of `count` such fields. The library stays loaded. */
lw_status lw_library_load(void *functions, const char *file, const char *const *names, size_t count);

#endif
