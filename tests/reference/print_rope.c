/* Prints what a model's attention will use, which the public API does not show: a line for full layers and
 * one for sliding layers, each with the query scale and then RoPE's frequencies. */
#include <stdio.h>

#include "model/load/files.h"

int main(int count, char **arguments)
{
    lw_model_files *files = NULL;
    if (count != 2 || lw_model_files_open(&files, arguments[1], true) != LW_OK) {
        (void)fprintf(stderr, "%s\n", count == 2 ? lw_last_error() : "usage: print_rope MODEL");
        return 1;
    }
    const lw_config *config = lw_model_files_config(files);
    for (size_t kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        printf("%.9g", config->attention[kind].query_scale);
        for (size_t pair = 0; pair < config->head_size / 2; pair++) {
            printf(" %.17Lg", config->attention[kind].frequencies[pair]);
        }
        printf("\n");
    }
    lw_model_files_close(files);
    return 0;
}
