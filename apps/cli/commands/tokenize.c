/* longwave tokenize: the ids of a text, printed as they come. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "formats/json_text.h"

typedef struct listing {
    const cli_settings *settings;
    lw_text_file *input;
    lw_tokenizer *tokenizer;
    lw_encoder *encoder;
    uint64_t count;
} listing;

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    listing *ids = user;
    const char *separator = ids->settings->json ? ", " : " ";
    for (size_t i = 0; i < count; i++) {
        cli_print("%s%" PRId32, ids->count > 0 ? separator : "", tokens[i]);
        ids->count++;
    }
    return cli_flush();
}

static lw_status open_input(lw_text_file **input, const cli_settings *settings)
{
    bool has_file = settings->files.count > 0;
    if (settings->argument) {
        if (settings->encoding && !has_file) {
            cli_note("--encoding has no effect without a file");
        }
        return has_file ? LW_FAIL(LW_ERROR_ARGUMENT, "tokenize takes a file or a text, not both") : LW_OK;
    }
    if (!has_file && isatty(STDIN_FILENO)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "tokenize needs a text, a file (-f) or text on standard input");
    }
    lw_documents documents = cli_documents(settings);
    documents.decoding.verbatim = settings->verbatim;
    return cli_input_open(input, has_file ? settings->files.items[0] : "-", documents);
}

static lw_status encode(listing *ids)
{
    const char *text = ids->settings->argument;
    lw_span_kind kind = ids->settings->plain ? LW_SPAN_TEXT : LW_SPAN_TEMPLATE;
    if (!text) {
        return cli_input_encode(ids->input, ids->encoder, kind);
    }
    LW_TRY(lw_encoder_write(ids->encoder, text, strlen(text), kind));
    return lw_encoder_finish(ids->encoder);
}

static lw_status end_json(uint64_t count)
{
    json_t *rest = cli_json_with_warnings(json_pack("{sI}", "count", (json_int_t)count));
    char *members = rest ? lw_json_to_text(rest, JSON_EMBED) : NULL;
    json_decref(rest);
    if (!members) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the result");
    }
    cli_print("], %s}\n", members);
    free(members);
    return LW_OK;
}

static lw_status list_ids(listing *ids)
{
    const cli_settings *settings = ids->settings;
    LW_TRY(open_input(&ids->input, settings));
    LW_TRY(cli_load_tokenizer(&ids->tokenizer, settings));
    LW_TRY(lw_encoder_create(&ids->encoder, ids->tokenizer, on_tokens, ids));

    /* This JSON is written by hand, because a jansson array would grow with the input. */
    if (settings->json) {
        cli_print("{\"ids\": [");
    }
    LW_TRY(encode(ids));
    if (settings->json) {
        return end_json(ids->count);
    }
    cli_print("\n");
    return LW_OK;
}

static lw_status run(const cli_settings *settings)
{
    listing ids = {.settings = settings};
    lw_status status = list_ids(&ids);
    lw_encoder_free(ids.encoder);
    lw_tokenizer_free(ids.tokenizer);
    lw_text_file_free(ids.input);
    return status;
}

const cli_command cli_tokenize_command = {
    .name = "tokenize",
    .usage = "[-f FILE] [TEXT]",
    .argument = "TEXT",
    .summary = "print the token ids of a text",
    .details = "Prints the ids of the text, of the file, or else of standard input. No BOS is added, and "
               "special tokens in the text are matched. Downloads no weights.",
    .example = "\"Hello, world\"",
    .options = CLI_COMMON_OPTIONS | CLI_FILE_OPTIONS | CLI_BIT(CLI_PLAIN) | CLI_BIT(CLI_VERBATIM) |
               CLI_BIT(CLI_JSON),
    .run = run,
};
