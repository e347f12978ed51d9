#include "load.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "console.h"
#include "download.h"
#include "gpu/runtime/device.h"
#include "markup.h"
#include "signals.h"
#include "wording.h"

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

lw_stream_options cli_stream_options(const cli_settings *settings)
{
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.attention = (lw_attention)settings->attention;
    options.window = (uint32_t)settings->window;
    options.cells = (uint32_t)settings->cells;
    options.horizon = (uint32_t)settings->horizon;
    options.guide = settings->guide != 0;
    options.memory = settings->memory;
    options.seed = settings->seed;
    return options;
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

static void plan_recall(cli_stream_plan *out, const cli_settings *settings)
{
    *out = (cli_stream_plan){cli_stream_options(settings), LW_RECALL_OPTIONS_INIT};
    out->recall.slots = (uint32_t)settings->slots;
    out->recall.tape_limit = settings->tape_limit;
    out->recall.tape_folder = settings->tape_folder;
    out->options.recall = settings->recall ? &out->recall : NULL;
}

static const char *way_to_make_room(const cli_settings *settings)
{
    if (cli_given(settings, CLI_MEMORY)) {
        return "raise --memory";
    }
    return cli_given(settings, CLI_HORIZON) ? "raise --horizon" : "lower --window or --cells";
}

lw_status cli_plan_conversation(cli_stream_plan *out, const lw_model *model, uint32_t pinned,
                                const cli_settings *settings)
{
    plan_recall(out, settings);
    out->options.pinned = pinned;
    /* The rest was checked when the model was described, so a failure is due to what is pinned. */
    lw_stream_info state = LW_STREAM_INFO_INIT;
    lw_status status = lw_stream_plan(&state, model, &out->options, 0);
    if (status != LW_OK) {
        return LW_FAIL(status,
                       "the system prompt, of %s with its markup, does not fit: %s; shorten --system, or %s",
                       cli_tokens(out->options.pinned).text, lw_last_error(), way_to_make_room(settings));
    }
    if (settings->recall && state.attention != LW_ATTENTION_EXACT && state.recall_slots == 0) {
        cli_note("the state has no room for recall, so it is off; %s", way_to_make_room(settings));
    }
    return LW_OK;
}

lw_status cli_plan_as_run(cli_stream_plan *out, const lw_model *model, const lw_tokenizer *tokenizer,
                          const cli_settings *settings)
{
    cli_markup markup = {0};
    uint32_t pinned = 0;
    if (tokenizer && (cli_markup_open(&markup, tokenizer, settings) != LW_OK ||
                      cli_markup_count_pinned(&pinned, &markup, settings) != LW_OK)) {
        cli_note("the system prompt is not counted: %s", lw_last_error());
    }
    cli_markup_close(&markup);
    return cli_plan_conversation(out, model, pinned, settings);
}

lw_model_info cli_model_info(const lw_model *model)
{
    lw_model_info info = LW_MODEL_INFO_INIT;
    lw_status status = lw_model_get_info(&info, model);
    assert(status == LW_OK);
    (void)status;
    return info;
}

lw_stream_info cli_stream_info(const lw_stream *stream)
{
    lw_stream_info info = LW_STREAM_INFO_INIT;
    lw_status status = lw_stream_get_info(&info, stream);
    assert(status == LW_OK);
    (void)status;
    return info;
}

size_t cli_whole_blocks(uint64_t position, size_t available)
{
    size_t excess = (position + available) % CLI_BLOCK;
    return available > excess ? available - excess : 0;
}

static bool on_progress(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    cli_progress("loading the model", done, total, cli_bytes(done).text);
    return !cli_interrupted();
}

lw_model_options cli_model_options(const cli_settings *settings)
{
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.weights = (lw_weights)settings->weights;
    options.threads = (uint32_t)settings->threads;
    options.device = settings->device;
    options.on_progress = on_progress;
    return options;
}

static bool runs_on_cpu(const cli_settings *settings)
{
    return strcmp(settings->device, "cpu") == 0;
}

static lw_status open_model(lw_model **out, const cli_settings *settings, bool describe_only)
{
    *out = NULL;
    char *path = NULL;
    LW_TRY(cli_locate(&path, settings, describe_only ? LW_HUB_TOKENIZER : LW_HUB_ALL));

    lw_model_options options = cli_model_options(settings);
    options.describe_only = describe_only;
    lw_status status = lw_model_load(out, path, &options);
    cli_progress_end();
    if (status == LW_OK && describe_only && cli_given(settings, CLI_WEIGHTS) && lw_is_file(path)) {
        cli_note("--weights has no effect: a GGUF file runs as stored, here as %s",
                 cli_model_info(*out).weights);
    }
    free(path);
    return status;
}

static void note_idle_options(const cli_settings *settings)
{
    for (size_t i = 0; i < LW_COUNT(idle_options); i++) {
        if (settings->attention == idle_options[i].attention && cli_given(settings, idle_options[i].option)) {
            cli_note("%s has no effect with --attention %s", cli_options[idle_options[i].option].name,
                     cli_attention_name(idle_options[i].attention));
        }
    }
    bool has_tape = settings->recall && settings->attention != LW_ATTENTION_EXACT;
    for (size_t i = 0; i < LW_COUNT(tape_options); i++) {
        if (!has_tape && cli_given(settings, tape_options[i])) {
            cli_note("%s has no effect with %s", cli_options[tape_options[i]].name,
                     settings->recall ? "--attention exact" : "--recall off");
        }
    }
}

/* Also gives the state of a new stream. Free the model whether or not this succeeds. */
static lw_status describe(lw_model **out, lw_stream_info *state, const cli_settings *settings)
{
    LW_TRY(cli_markup_check(settings));
    if (!runs_on_cpu(settings) && lw_gpu_check_name(settings->device) != LW_OK) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--device: %s", lw_last_error());
    }
    LW_TRY(open_model(out, settings, true));
    cli_stream_plan plan;
    plan_recall(&plan, settings);
    LW_TRY(lw_stream_plan(state, *out, &plan.options, 0));
    note_idle_options(settings);
    return LW_OK;
}

lw_status cli_describe_model(lw_model **out, const cli_settings *settings)
{
    lw_stream_info state = LW_STREAM_INFO_INIT;
    lw_status status = describe(out, &state, settings);
    if (status != LW_OK) {
        lw_model_free(*out);
        *out = NULL;
    }
    return status;
}

void cli_set_loader(cli_loader_fn loader)
{
    share_loader = loader;
}

lw_status cli_load_model(lw_model **out, const cli_settings *settings)
{
    *out = NULL;
    lw_model *description = NULL;
    lw_stream_info state = LW_STREAM_INFO_INIT;
    lw_status status = describe(&description, &state, settings);
    if (status == LW_OK && runs_on_cpu(settings)) {
        lw_model_info info = cli_model_info(description);
        if (strcmp(info.kernels, "plain") == 0) {
            cli_note("using the plain kernels, which are very slow: the fast ones need AVX2, or NEON with "
                     "dot products");
        }
        uint64_t bytes = info.weight_bytes + info.scratch_bytes + state.state_bytes + state.scratch_bytes;
        status = share_loader ? LW_OK : lw_require_memory(bytes, "the model and its state");
    }
    lw_model_free(description);
    LW_TRY(status);
    LW_TRY(cli_check_interrupt());
    return share_loader ? share_loader(out, settings) : open_model(out, settings, false);
}
