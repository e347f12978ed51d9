#include "cli/setup/load.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/term/console.h"
#include "cli/term/wording.h"
#include "hub/short_names.h"

static const struct {
    lw_attention attention;
    cli_option_id option;
} idle_options[] = {
    {LW_ATTENTION_EXACT, CLI_WINDOW},
    {LW_ATTENTION_EXACT, CLI_CELLS},
    {LW_ATTENTION_EXACT, CLI_HORIZON},
    {LW_ATTENTION_WINDOW, CLI_CELLS},
};

static const cli_option_id tape_options[] = {CLI_SLOTS, CLI_TAPE_LIMIT, CLI_TAPE_FOLDER};

static cli_loader_fn share_loader;

/* A revision that came from a state file does not stand against a folder of that name, nor the default one
 * against the branch in an address. */
lw_model_request cli_model_request(const cli_settings *settings)
{
    bool has_revision = cli_given(settings, CLI_REVISION) ||
                        (access(settings->model, F_OK) != 0 && strcmp(settings->revision, "main") != 0);
    lw_model_request request = {settings->model, has_revision ? settings->revision : NULL,
                                cli_given(settings, CLI_WEIGHTS), LW_MODEL_OPTIONS_INIT, &cli_observer};
    request.options.weights = (lw_weights)settings->weights;
    request.options.threads = (uint32_t)settings->threads;
    request.options.device = settings->device;
    return request;
}

bool cli_takes_own_default(const cli_settings *settings)
{
    const char *own = lw_own_default_model();
    return own && !cli_given(settings, CLI_MODEL) && strcmp(own, settings->model) == 0;
}

void cli_note_small_model(const cli_settings *settings)
{
    if (cli_given(settings, CLI_MODEL) || lw_own_default_model() || access(settings->model, F_OK) == 0) {
        return;
    }
    const lw_known_model *better = lw_find_known_model(LW_ADVISED_MODEL);
    cli_remark(
        "the default model, %s, is small and often wrong; -m %s answers better, in %.1f GB of memory, and "
        "%s=%s makes it your default",
        lw_find_known_model(LW_DEFAULT_MODEL)->name, better->name, better->memory_gb, LW_MODEL_VARIABLE,
        better->name);
}

/* A name that is not on the command line would be a riddle. */
static lw_status tell_origin(lw_status status, const cli_settings *settings)
{
    return status == LW_ERROR_IO && cli_takes_own_default(settings)
               ? LW_FAIL(status, "the model of " LW_MODEL_VARIABLE ": %s", lw_last_error())
               : status;
}

lw_status cli_locate(char **path, const cli_settings *settings, lw_hub_parts parts)
{
    lw_model_request request = cli_model_request(settings);
    return tell_origin(lw_locate_model(path, &request, parts), settings);
}

lw_status cli_load_tokenizer(lw_tokenizer **out, const cli_settings *settings)
{
    *out = NULL;
    char *path = NULL;
    LW_TRY(cli_locate(&path, settings, LW_HUB_TOKENIZER));
    lw_status status = lw_tokenizer_load(out, path);
    free(path);
    return status;
}

static void note_idle_options(const cli_settings *settings)
{
    for (size_t i = 0; i < LW_COUNT(idle_options); i++) {
        if (settings->chat.attention == idle_options[i].attention &&
            cli_given(settings, idle_options[i].option)) {
            cli_note("%s has no effect with --attention %s", cli_options[idle_options[i].option].name,
                     cli_attention_name(idle_options[i].attention));
        }
    }
    bool has_tape = settings->chat.recall && settings->chat.attention != LW_ATTENTION_EXACT;
    for (size_t i = 0; i < LW_COUNT(tape_options); i++) {
        if (!has_tape && cli_given(settings, tape_options[i])) {
            cli_note("%s has no effect with %s", cli_options[tape_options[i]].name,
                     settings->chat.recall ? "--attention exact" : "--recall off");
        }
    }
}

lw_status cli_describe_model(lw_model **out, const cli_settings *settings)
{
    *out = NULL;
    lw_model_request request = cli_model_request(settings);
    LW_TRY(lw_chat_check_template(&settings->chat));
    LW_TRY(tell_origin(lw_describe_model(out, &request, &settings->chat), settings));
    note_idle_options(settings);
    return LW_OK;
}

void cli_set_loader(cli_loader_fn loader)
{
    share_loader = loader;
}

lw_status cli_load_model(lw_model **out, const cli_settings *settings)
{
    *out = NULL;
    lw_model *description = NULL;
    LW_TRY(cli_describe_model(&description, settings));
    lw_status status = lw_check_machine(description, &settings->chat, share_loader != NULL);
    lw_model_free(description);
    LW_TRY(status);
    lw_model_request request = cli_model_request(settings);
    return share_loader ? share_loader(out, settings) : lw_open_model(out, &request);
}

lw_sampling cli_sampling(const cli_settings *settings, const lw_model *model, float usual_temperature)
{
    lw_sampling s = LW_SAMPLING_INIT;
    s.temperature = usual_temperature;
    (void)lw_model_get_sampling(&s, model);
    s.temperature = cli_given(settings, CLI_TEMPERATURE) ? (float)settings->temperature : s.temperature;
    s.top_k = cli_given(settings, CLI_TOP_K) ? (uint32_t)settings->top_k : s.top_k;
    s.top_p = cli_given(settings, CLI_TOP_P) ? (float)settings->top_p : s.top_p;
    s.min_p = cli_given(settings, CLI_MIN_P) ? (float)settings->min_p : s.min_p;
    if (cli_given(settings, CLI_PRESENCE_PENALTY)) {
        s.presence_penalty = (float)settings->presence_penalty;
    }
    if (cli_given(settings, CLI_FREQUENCY_PENALTY)) {
        s.frequency_penalty = (float)settings->frequency_penalty;
    }
    if (cli_given(settings, CLI_REPETITION_PENALTY)) {
        s.repetition_penalty = settings->repetition_penalty;
    }
    return s;
}

lw_status cli_plan_as_run(cli_stream_plan *out, const lw_model *model, const lw_tokenizer *tokenizer,
                          const cli_settings *settings)
{
    uint32_t pinned = 0;
    lw_chat_setup_init(&out->setup, model, &settings->chat);
    if (tokenizer && (lw_chat_setup_open(&out->setup, tokenizer, &settings->chat, (lw_string){0}) != LW_OK ||
                      lw_chat_count_pinned(&pinned, &out->setup, &settings->chat) != LW_OK)) {
        cli_note("the system prompt is not counted: %s", lw_last_error());
    }
    lw_chat_setup_close(&out->setup);
    return lw_chat_plan(&out->options, &out->setup, pinned, &settings->chat);
}
