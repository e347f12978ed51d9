/* The library's host may have set a locale with a decimal comma, or one in which "I" is not the capital of
 * "i". Formats and options are read in the "C" locale all the same. */
#ifndef LW_BASE_C_LOCALE_H
#define LW_BASE_C_LOCALE_H

#include <locale.h>

/* For the calling thread alone. Give the result to uselocale() afterwards. */
locale_t lw_use_c_locale(void);

#endif
