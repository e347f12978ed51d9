/* longwave pull: download a model, or bring a cached one up to date. */
#include <stdlib.h>

#include "base/error.h"
#include "cli/args/names.h"
#include "cli/command.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "hub/hub.h"
#include "hub/short_names.h"

static lw_status run(const cli_settings *settings)
{
    const char *name = lw_full_model_name(settings->model);
    LW_TRY(cli_check_hub_name("pull", name));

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
    .names_model = true,
    .summary = "download a model from the Hugging Face hub",
    .details = "Downloads the newest revision of a model into the Hugging Face cache, and prints its folder "
               "or GGUF file. "
               "The other commands download what they lack by themselves.",
    .example = "granite",
    .options = CLI_COMMON_OPTIONS | CLI_BIT(CLI_JSON),
    .run = run,
};
