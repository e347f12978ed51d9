/* Prints the part of the man page, or of a shell's completion, that comes from the program's tables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/term/output.h"
#include "formats.h"

static const struct {
    const char *file;
    void (*print)(void);
} formats[] = {
    {"longwave.1", manual_print_man},
    {"longwave.bash", manual_print_bash},
    {"longwave.fish", manual_print_fish},
    {"longwave.zsh", manual_print_zsh},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < LW_COUNT(formats); i++) {
        if (strcmp(argv[1], formats[i].file) == 0) {
            formats[i].print();
            return cli_flush() == LW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    }
    (void)fputs("usage: print_tables longwave.1|longwave.bash|longwave.fish|longwave.zsh\n", stderr);
    return EXIT_FAILURE;
}
