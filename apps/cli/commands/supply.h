/* An endless supply of tokens to measure with: a file's, over and over, or seeded random ones. */
#ifndef LW_CLI_SUPPLY_H
#define LW_CLI_SUPPLY_H

#include <longwave/model.h>

#include "cli/setup/input.h"
#include "tokenizer/tokens.h"

typedef struct cli_supply {
    size_t vocabulary;
    uint64_t random;

    lw_text_file *input; /* NULL for random tokens */
    lw_encoder *encoder;
    bool yielded; /* whether this pass over the file has given a token */

    lw_token_list slice; /* the file's latest */
    size_t taken;
} cli_supply;

/* The supply must not move afterwards. Close it whether or not this succeeds. */
lw_status cli_supply_open(cli_supply *out, const lw_model *model, lw_text_file *input);
void cli_supply_close(cli_supply *supply);

lw_status cli_supply_take(lw_token *out, size_t count, cli_supply *supply);

#endif
