/* longwave pull: download a model, or bring a cached one up to date. */
#include <stdlib.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "hub/models.h"
#include "hub/name.h"

static lw_status run(const cli_settings *settings)
{
    if (settings->argument && cli_given(settings, CLI_MODEL)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "pull takes the name by -m or as its argument, not both");
    }
    const char *name = settings->argument ? settings->argument : settings->model;
    if (!lw_is_hub_name(name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "pull needs a hub name of the form org/name or org/name:TAG, with up to %d bytes in "
                       "each half and %d in the tag, not '%s'",
                       LW_NAME_PART_BYTES, LW_FILE_NAME_BYTES, name);
    }

    char *path = NULL;
    lw_hub_options options = {.parts = LW_HUB_ALL,
                              .revision = cli_given(settings, CLI_REVISION) ? settings->revision : NULL,
                              .refresh = true,
                              .observer = &cli_observer};
    LW_TRY(lw_hub_fetch(&path, name, &options));
    cli_progress_end();
    lw_status status = LW_OK;
    if (settings->json) {
        json_t *result = json_pack("{ss so}", "model", name, "path", lw_json_text(path));
        status = cli_print_json(cli_json_with_warnings(result));
    } else {
        cli_print("%s\n", path);
    }
    free(path);
    return status;
}

const cli_command cli_pull_command = {
    .name = "pull",
    .usage = "[NAME]",
    .argument = "NAME",
    .summary = "download a model from the Hugging Face hub",
    .details = "Downloads the newest revision of a model into the Hugging Face cache, and prints its folder "
               "or GGUF file. "
               "The other commands download what they lack by themselves.",
    .example = "HuggingFaceTB/SmolLM2-135M-Instruct",
    .options = CLI_COMMON_OPTIONS | CLI_BIT(CLI_JSON),
    .run = run,
};
