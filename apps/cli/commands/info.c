/* longwave info: a model, and the memory that it needs with these options. */
#include <string.h>

#include <longwave/device.h>

#include "archive/archive.h"
#include "base/error.h"
#include "base/file.h"
#include "base/numbers.h"
#include "cli/command.h"
#include "cli/commands/info_state.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/wording.h"
#include "hub/short_names.h"
#include "tape/tape.h"

static const uint64_t lengths[] = {1 << 10, 1 << 13, 1 << 17, 1 << 20};

typedef struct description {
    const char *name;
    lw_model_info model;
    lw_stream_info state; /* of a new stream */

    /* Bytes of state after each of `lengths`. */
    uint64_t chosen_bytes[LW_COUNT(lengths)];
    uint64_t exact_bytes[LW_COUNT(lengths)];
} description;

/* A configuration is enough to describe a model, though not to count its system prompt. */
static lw_status plan_stream(cli_stream_plan *out, const lw_model *model, const cli_settings *settings)
{
    lw_tokenizer *tokenizer = NULL;
    if (cli_load_tokenizer(&tokenizer, settings) != LW_OK) {
        cli_note("the system prompt is not counted: %s", lw_last_error());
    }
    lw_status status = cli_plan_as_run(out, model, tokenizer, settings);
    lw_tokenizer_free(tokenizer);
    return status;
}

static lw_status describe(description *out, const lw_model *model, const cli_settings *settings)
{
    *out = (description){.name = lw_full_model_name(settings->model),
                         .model = lw_model_info_of(model),
                         .state = LW_STREAM_INFO_INIT};
    cli_stream_plan chosen;
    LW_TRY(plan_stream(&chosen, model, settings));
    lw_stream_options exact = LW_STREAM_OPTIONS_INIT;
    exact.attention = LW_ATTENTION_EXACT;
    LW_TRY(lw_stream_plan(&out->state, model, &chosen.options, 0));

    for (size_t i = 0; i < LW_COUNT(lengths); i++) {
        lw_stream_info plan = LW_STREAM_INFO_INIT;
        LW_TRY(lw_stream_plan(&plan, model, &chosen.options, lengths[i]));
        out->chosen_bytes[i] = plan.state_bytes;
        LW_TRY(lw_stream_plan(&plan, model, &exact, lengths[i]));
        out->exact_bytes[i] = plan.state_bytes;
    }
    return LW_OK;
}

static uint64_t scratch_bytes(const description *about)
{
    return about->model.scratch_bytes + about->state.scratch_bytes;
}

static uint64_t total_bytes(const description *about)
{
    return about->model.weight_bytes + about->state.state_bytes + scratch_bytes(about);
}

static bool has_tape(const description *about)
{
    return about->state.recall_slots > 0;
}

static json_t *lengths_as_json(const description *about)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < LW_COUNT(lengths); i++) {
        json_t *row =
            json_pack("{sI sI sI}", "tokens", (json_int_t)lengths[i], "state_bytes",
                      (json_int_t)about->chosen_bytes[i], "exact_bytes", (json_int_t)about->exact_bytes[i]);
        rows = lw_json_append(rows, row);
    }
    return rows;
}

static json_t *devices_as_json(void)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < lw_device_count(); i++) {
        lw_device_info device = LW_DEVICE_INFO_INIT;
        if (lw_device_get_info(&device, i) == LW_OK) {
            rows = lw_json_append(rows, json_pack("{ss ss sI}", "name", device.name, "description",
                                                  device.description, "memory_bytes",
                                                  (json_int_t)device.memory_bytes));
        }
    }
    return rows;
}

static json_t *as_json(const description *about)
{
    const lw_model_info *model = &about->model;
    const cli_json_count counts[] = {
        {"parameters", model->parameters},
        {"layers", model->layers},
        {"hidden_size", model->hidden_size},
        {"feed_forward_size", model->feed_forward_size},
        {"heads", model->heads},
        {"kv_heads", model->kv_heads},
        {"head_size", model->head_size},
        {"vocab_size", model->vocab_size},
        {"trained_length", model->trained_length},
        {"threads", model->threads},
        {"window", about->state.window},
        {"cells", about->state.cells},
        {"horizon", about->state.horizon},
        {"pinned_tokens", about->state.pinned},
        {"recall_slots", about->state.recall_slots},
        {"weight_bytes", model->weight_bytes},
        {"widening_bytes", model->widening_bytes},
        {"state_bytes", about->state.state_bytes},
        {"guide_bytes", about->state.guide_bytes},
        {"scratch_bytes", scratch_bytes(about)},
        {"total_bytes", total_bytes(about)},
        {"tape_bytes_per_token", has_tape(about) ? LW_TAPE_USUAL_TOKEN_BYTES : 0},
        {"most_tape_bytes_per_token", has_tape(about) ? LW_TAPE_MOST_TOKEN_BYTES : 0},
    };
    json_t *result = json_pack("{so ss ss ss ss ss}", "model", lw_json_text(about->name), "family",
                               model->family, "weights", model->weights, "device", model->device, "kernels",
                               model->kernels, "attention", cli_attention_name(about->state.attention));
    result = cli_json_with_counts(result, counts, LW_COUNT(counts));
    return cli_json_merge(
        result, json_pack("{so so}", "by_length", lengths_as_json(about), "devices", devices_as_json()));
}

static void print_devices(void)
{
    cli_print("devices     cpu\n");
    for (size_t i = 0; i < lw_device_count(); i++) {
        lw_device_info device = LW_DEVICE_INFO_INIT;
        if (lw_device_get_info(&device, i) == LW_OK) {
            cli_print("            %s  %s, %s\n", device.name, device.description,
                      lw_say_bytes(device.memory_bytes).text);
        }
    }
    cli_print("\n");
}

static void print_text(const description *about)
{
    const lw_model_info *model = &about->model;
    cli_print("model       %s\n", about->name);
    cli_print("family      %s, %s parameters\n", model->family, lw_say_count(model->parameters).text);
    cli_print("shape       %u layers, hidden size %u, feed-forward size %u\n", model->layers,
              model->hidden_size, model->feed_forward_size);
    cli_print("heads       %u of size %u, with %u for keys and values\n", model->heads, model->head_size,
              model->kv_heads);
    cli_print("vocabulary  %s\n", lw_say_tokens(model->vocab_size).text);
    cli_print("trained on  %s at a time\n", lw_say_tokens(model->trained_length).text);
    cli_print("runs on     %s\n", cli_processor(model).text);
    print_devices();

    cli_print("weights     %9s  %s\n", lw_say_bytes(model->weight_bytes).text, model->weights);
    if (model->widening_bytes > 0) {
        cli_print(
            "                       %s more than the file: IQ1 to IQ3 tensors are widened to 4.6 bits\n",
            lw_say_bytes(model->widening_bytes).text);
    }
    cli_print("state       %9s  %s\n", lw_say_bytes(about->state.state_bytes).text,
              cli_state_shape(&about->state).text);
    cli_print("scratch     %9s\n", lw_say_bytes(scratch_bytes(about)).text);
    cli_print("total       %9s  %s\n", lw_say_bytes(total_bytes(about)).text,
              about->state.attention == LW_ATTENTION_EXACT ? "before the first token" : "at any length");
    if (has_tape(about)) {
        cli_print("tape        %9s  a token of prose, and at most %s, on disk\n",
                  lw_say_bytes(LW_TAPE_USUAL_TOKEN_BYTES).text, lw_say_bytes(LW_TAPE_MOST_TOKEN_BYTES).text);
    }

    cli_print("\n%9s %11s %17s\n", "tokens", "this state", "exact attention");
    for (size_t i = 0; i < LW_COUNT(lengths); i++) {
        cli_print("%9s %11s %17s\n", lw_say_count(lengths[i]).text, lw_say_bytes(about->chosen_bytes[i]).text,
                  lw_say_bytes(about->exact_bytes[i]).text);
    }
}

static bool names_state(const char *name)
{
    const char *extension = strrchr(name, '.');
    return lw_is_archive(name) ||
           (extension && strcmp(extension, ".state") == 0 && !strchr(name, '/') && !lw_is_there(name));
}

static lw_status run(const cli_settings *settings)
{
    if (settings->chat.state) {
        return cli_describe_state(settings->chat.state, settings, CLI_DESCRIBED_STATE);
    }
    if (cli_given(settings, CLI_MODEL) && names_state(settings->model)) {
        return cli_describe_state(settings->model, settings, CLI_MODEL);
    }
    lw_model *model = NULL;
    LW_TRY(cli_describe_model(&model, settings));

    description about;
    lw_status status = describe(&about, model, settings);
    if (status == LW_OK && settings->json) {
        status = cli_print_json(cli_json_with_warnings(as_json(&about)));
    } else if (status == LW_OK) {
        print_text(&about);
    }
    lw_model_free(model);
    return status;
}

const cli_command cli_info_command = {
    .name = "info",
    .usage = "[NAME]",
    .argument = "NAME",
    .names_model = true,
    .summary = "describe a model and the memory that it needs, or a state file",
    .details = "Describes a model, and the memory that it needs with these options, beside what exact "
               "attention would need, and lists the devices. Downloads no weights. With --state, checks and "
               "describes a state file instead, without its model.",
    .example = "granite --memory 256M",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_BIT(CLI_RAW) |
               CLI_MARKUP_OPTIONS | CLI_BIT(CLI_DESCRIBED_STATE) | CLI_BIT(CLI_JSON),
    .run = run,
};
