#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[LW_ERROR_BYTES];

void lw_set_error(const char *format, ...)
{
    char line[LW_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7F) {
            *c = ' ';
        }
    }
    memcpy(message, line, strlen(line) + 1);
}

const char *lw_last_error(void)
{
    return message;
}
