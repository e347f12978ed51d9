/* Trims a text of any length on its way into an intake, as a template would trim the whole of it. */
#ifndef LW_CLI_TRIMMER_H
#define LW_CLI_TRIMMER_H

#include "intake.h"
#include "jinja/text.h"

/* Zeroed, it trims nothing. It may be copied, and needs no ending: what it still holds is what is trimmed. */
typedef struct cli_trimmer {
    jinja_side sides; /* that are yet to be trimmed */
    /* White space that may turn out to be the last. A longer run is let through in parts. */
    char held[16 << 10];
    size_t held_length;
} cli_trimmer;

/* The text must be whole characters. */
lw_status cli_trimmer_write(cli_trimmer *trimmer, cli_intake *intake, const char *text, size_t length);

#endif
