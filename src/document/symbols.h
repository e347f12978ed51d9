/* Fonts that draw other signs than their codes stand for. */
#ifndef LW_DOCUMENT_SYMBOLS_H
#define LW_DOCUMENT_SYMBOLS_H

#include "document/writer.h"

enum {
    LW_SYMBOL_OFFSET = 0xF000 /* Windows adds this to the code of a symbol */
};

/* LW_SYMBOL or LW_WINGDINGS for such a font, and else 0. The name may be NULL. */
lw_looks lw_looks_of_font(const char *name);

/* The character that a code shows, or U+FFFD if that is not known. */
int32_t lw_symbol_code(int32_t code, lw_looks looks);

#endif
