#include "base/c_locale.h"

#include <pthread.h>

/* The C library has it built in, so there is nothing to allocate or to free. */
static locale_t plain;

static void find_plain(void)
{
    plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t lw_use_c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_plain);
    return uselocale(plain);
}
