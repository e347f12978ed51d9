#include "cli/commands/supply.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "cli/setup/load.h"

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    cli_supply *supply = user;
    supply->yielded = supply->yielded || count > 0;
    return lw_token_list_add(&supply->slice, tokens, count);
}

lw_status cli_supply_open(cli_supply *out, const lw_model *model, lw_text_file *input)
{
    const lw_tokenizer *tokenizer = lw_model_tokenizer(model);
    *out =
        (cli_supply){.vocabulary = lw_min(lw_tokenizer_size(tokenizer), lw_model_info_of(model).vocab_size),
                     .input = input};
    return input ? lw_encoder_create(&out->encoder, tokenizer, on_tokens, out) : LW_OK;
}

void cli_supply_close(cli_supply *supply)
{
    lw_encoder_free(supply->encoder);
    free(supply->slice.items);
    *supply = (cli_supply){0};
}

static lw_status start_again(cli_supply *supply)
{
    const char *name = lw_text_file_name(supply->input);
    if (!supply->yielded) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s is empty", name);
    }
    if (!supply->input->rereadable) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s ended before the tests had enough tokens", name);
    }
    supply->yielded = false;
    lw_text_file_close(supply->input);
    return LW_OK;
}

/* May bring no tokens, if the encoder holds the whole slice back. */
static lw_status refill(cli_supply *supply)
{
    supply->slice.count = 0;
    supply->taken = 0;
    if (supply->input->ended) {
        LW_TRY(start_again(supply));
    }
    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_text_file_next(&text, &length, supply->input));
    if (length == 0) {
        return lw_encoder_finish(supply->encoder);
    }
    return lw_encoder_write(supply->encoder, text, length, LW_SPAN_TEXT);
}

lw_status cli_supply_take(lw_token *out, size_t count, cli_supply *supply)
{
    for (size_t i = 0; i < count; i++) {
        if (!supply->input) {
            out[i] = (lw_token)(lw_random_next(&supply->random) % supply->vocabulary);
            continue;
        }
        while (supply->taken == supply->slice.count) {
            LW_TRY(refill(supply));
        }
        out[i] = supply->slice.items[supply->taken++];
    }
    return LW_OK;
}
