/* longwave rm: take a model out of the download cache. */
#include "base/error.h"
#include "base/file.h"
#include "base/wording.h"
#include "cli/args/names.h"
#include "cli/command.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "hub/ollama.h"
#include "hub/removal.h"
#include "hub/short_names.h"

static lw_status check_name(const char *name)
{
    if (lw_is_ollama_name(name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is Ollama's, whose store is only read; 'ollama rm' removes it",
                       name);
    }
    /* With -m, this name would mean that file, so the download of the same name is not what was meant. */
    if (lw_is_there(name)) {
        const lw_known_model *known = lw_find_known_model(name);
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s is a file or folder, and rm removes only downloads; name one as in hf.co/%s", name,
                       known ? known->repository : "org/name");
    }
    return cli_check_hub_name("rm", name);
}

static lw_status run(const cli_settings *settings)
{
    if (!settings->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "rm needs the name of a model; 'longwave list' shows them");
    }
    const char *name = lw_full_model_name(settings->argument);
    LW_TRY(check_name(name));
    uint64_t freed = 0;
    LW_TRY(lw_hub_remove(&freed, name));
    if (settings->json) {
        return cli_print_json(cli_json_with_warnings(
            json_pack("{so sI}", "model", lw_json_text(name), "freed_bytes", (json_int_t)freed)));
    }
    cli_print("removed %s, which freed %s\n", name, lw_say_bytes(freed).text);
    return LW_OK;
}

const cli_command cli_rm_command = {
    .name = "rm",
    .usage = "NAME",
    .argument = "NAME",
    .summary = "remove a downloaded model",
    .details =
        "Removes a model from the Hugging Face cache, with all its revisions, and says how much that "
        "freed. With org/name:TAG, only that GGUF file goes. Other programs that share the cache lose "
        "the model too. Your own files, Ollama's store and whatever a link leads to are never touched, "
        "nor is a model that is being downloaded.",
    .example = "smollm2-135m",
    .options = CLI_BIT(CLI_JSON) | CLI_BIT(CLI_QUIET) | CLI_BIT(CLI_HELP),
    .run = run,
};
