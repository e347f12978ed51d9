/* longwave run: read files and a prompt, then answer once. */
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "command.h"
#include "console.h"
#include "output.h"
#include "recalled.h"
#include "reply.h"

static lw_status refuse_no_input(void)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "run needs a prompt, a file (-f) or text on standard input");
}

/* `cat book | longwave run "Sum it up"` would otherwise answer as if it had read the book. Standard input is
 * not simply read, since a script's or a scheduler's may never end. */
static void note_unread_input(const cli_inputs *files)
{
    for (size_t i = 0; i < files->count; i++) {
        if (!files->items[i].rereadable) {
            return;
        }
    }
    int waiting = 0;
    if (!isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
        cli_note("there is text on standard input, which is not read without -f -");
    }
}

static lw_status open_files(cli_inputs *files, const cli_settings *settings)
{
    const char *standard_input = "-";
    bool implied = !settings->argument && settings->files.count == 0;
    if (implied && isatty(STDIN_FILENO)) {
        return refuse_no_input();
    }
    LW_TRY(cli_inputs_open(files, implied ? &(cli_texts){&standard_input, 1} : &settings->files));

    if (files->count > 0) {
        LW_TRY(cli_input_wait(&files->items[0]));
        if (implied && files->items[0].ended) {
            return refuse_no_input();
        }
    }
    return LW_OK;
}

static lw_status print_result(lw_finish *finish, cli_conversation *conversation)
{
    json_t *result = NULL;
    LW_TRY(cli_collect_reply(&result, finish, conversation));

    bool sampled = conversation->settings->temperature > 0;
    json_t *work = json_pack("{sI so so so}", "prompt_tokens", (json_int_t)conversation->read.tokens,
                             "prompt_tps", cli_json_measure(cli_speed(conversation->read)), "generate_tps",
                             cli_json_measure(cli_speed(conversation->generated)), "seed",
                             sampled ? json_integer((json_int_t)conversation->seed) : json_null());
    lw_stream_info state = cli_stream_info(conversation->stream);
    result = cli_json_with_state(cli_json_merge(result, work), &state);
    result = cli_json_with_tape(result, conversation->stream);
    return cli_print_json(
        cli_json_merge(result, json_pack("{so}", "recalled", cli_json_recalled(conversation->stream))));
}

static lw_status answer(cli_conversation *conversation, lw_model **model, cli_inputs *files,
                        const cli_settings *settings)
{
    const char *prompt = settings->argument;
    LW_TRY(cli_check_sampling(settings));
    LW_TRY(open_files(files, settings));
    LW_TRY(cli_load_model(model, settings));
    LW_TRY(cli_conversation_open(conversation, *model, settings));
    note_unread_input(files);
    cli_note_encoding("the prompt", prompt);

    LW_TRY(cli_conversation_read(conversation, files, prompt, prompt ? strlen(prompt) : 0));
    if (conversation->read.tokens == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "the text is empty, so --raw has nothing to continue");
    }

    lw_finish finish = LW_FINISH_END;
    LW_TRY(settings->json ? print_result(&finish, conversation) : cli_print_reply(&finish, conversation));
    cli_list_recalled(conversation->stream, cli_tell);
    cli_conversation_report(conversation, cli_tell);
    return finish == LW_FINISH_CANCELLED ? LW_CANCELLED : LW_OK;
}

static lw_status run(const cli_settings *settings)
{
    cli_inputs files = {0};
    cli_conversation conversation = {0};
    lw_model *model = NULL;
    lw_status status = answer(&conversation, &model, &files, settings);
    cli_conversation_close(&conversation);
    lw_model_free(model);
    cli_inputs_close(&files);
    return status;
}

const cli_command cli_run_command = {
    .name = "run",
    .usage = "[-f FILE]... [PROMPT]",
    .argument = "PROMPT",
    .summary = "read files of any length, then answer a prompt",
    .details =
        "Reads the files as they arrive, in fixed memory, then a blank line and the prompt, and prints "
        "the model's reply. The file - is standard input, which is also read if there is neither a "
        "file nor a prompt. Passages that match the prompt are recalled from any distance, and listed.",
    .example = "-f book.txt \"How does the story end?\"",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS |
               CLI_BIT(CLI_FILES) | CLI_BIT(CLI_RAW) | CLI_MARKUP_OPTIONS | CLI_BIT(CLI_JSON),
    .run = run,
};
