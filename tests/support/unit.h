/* cmocka, with the headers that it needs first. */
#ifndef LW_TESTS_UNIT_H
#define LW_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <longwave/common.h>

#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        if ((call) != LW_OK) {                                                                               \
            fail_msg("%s: %s", #call, lw_last_error());                                                      \
        }                                                                                                    \
    } while (0)

/* The call returns `status`, and its message holds `words`. */
#define assert_fails(call, status, words)                                                                    \
    do {                                                                                                     \
        assert_int_equal((call), (status));                                                                  \
        if (!strstr(lw_last_error(), (words))) {                                                             \
            fail_msg("\"%s\" lacks \"%s\"", lw_last_error(), (words));                                       \
        }                                                                                                    \
    } while (0)

#endif
