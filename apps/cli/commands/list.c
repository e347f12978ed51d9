/* longwave list: the models that are downloaded, and the short names. */
#include <string.h>

#include "base/numbers.h"
#include "base/wording.h"
#include "cli/command.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "hub/inventory.h"
#include "hub/short_names.h"

enum {
    LEAST_NAME_WIDTH = 36,
    MOST_NAME_WIDTH = 52,
    TAG_INDENT = 3
};

/* The cache tells names apart by their case, as the hub does not. */
static const char *short_name_of(const lw_cached_model *model)
{
    const lw_known_model *known = lw_find_known_model(model->name.repository);
    return known && strcmp(known->repository, model->name.repository) == 0 ? known->name : NULL;
}

static const lw_cached_model *find(const lw_inventory *inventory, const lw_known_model *known)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (strcmp(inventory->models[i].name.repository, known->repository) == 0) {
            return &inventory->models[i];
        }
    }
    return NULL;
}

static uint64_t total_bytes(const lw_inventory *inventory)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < inventory->count; i++) {
        bytes += inventory->models[i].is_link ? 0 : inventory->models[i].bytes;
    }
    return bytes;
}

static const char *default_model(void)
{
    return lw_own_default_model() ? lw_own_default_model() : lw_find_known_model(LW_DEFAULT_MODEL)->name;
}

static json_t *model_as_json(const lw_cached_model *model)
{
    json_t *files = json_array();
    for (size_t i = 0; i < model->file_count; i++) {
        files = lw_json_append(files, json_pack("{so sI}", "tag", lw_json_text(model->files[i].tag), "bytes",
                                                (json_int_t)model->files[i].bytes));
    }
    return json_pack("{ss ss? sI sb sb so}", "model", model->name.repository, "short_name",
                     short_name_of(model), "bytes", (json_int_t)model->bytes, "complete", model->is_complete,
                     "link", model->is_link, "files", files);
}

static json_t *as_json(const lw_inventory *inventory)
{
    json_t *models = json_array();
    for (size_t i = 0; i < inventory->count; i++) {
        models = lw_json_append(models, model_as_json(&inventory->models[i]));
    }
    json_t *names = json_array();
    for (const lw_known_model *known = lw_known_models; known->name; known++) {
        const lw_cached_model *model = find(inventory, known);
        names =
            lw_json_append(names, json_pack("{ss ss sb}", "short_name", known->name, "model",
                                            known->repository, "downloaded", model && model->is_complete));
    }
    return json_pack("{so sI so so so}", "cache", lw_json_text(inventory->root), "total_bytes",
                     (json_int_t)total_bytes(inventory), "default_model", lw_json_text(default_model()),
                     "models", models, "short_names", names);
}

static int name_width(const lw_inventory *inventory)
{
    size_t width = LEAST_NAME_WIDTH;
    for (size_t k = 0; k < inventory->count; k++) {
        const lw_cached_model *model = &inventory->models[k];
        width = lw_max(width, strlen(model->name.repository));
        for (size_t i = 0; i < model->file_count; i++) {
            width = lw_max(width, TAG_INDENT + strlen(model->files[i].tag));
        }
    }
    return (int)lw_min(width, MOST_NAME_WIDTH);
}

static void print_model(const lw_cached_model *model, int width)
{
    const char *name = short_name_of(model);
    cli_print("%-*s %9s%s%s%s%s\n", width, model->name.repository, lw_say_bytes(model->bytes).text,
              name ? "  " : "", name ? name : "", model->is_complete ? "" : "  (incomplete)",
              model->is_link ? "  (a link)" : "");
    for (size_t i = 0; i < model->file_count; i++) {
        cli_print("%*s%-*s %9s\n", TAG_INDENT, ":", width - TAG_INDENT, model->files[i].tag,
                  lw_say_bytes(model->files[i].bytes).text);
    }
}

static void print_text(const lw_inventory *inventory)
{
    int width = name_width(inventory);
    if (inventory->count > 0) {
        cli_print("%-*s %9s  short name\n", width, "downloaded", "size");
        for (size_t i = 0; i < inventory->count; i++) {
            print_model(&inventory->models[i], width);
        }
        cli_print("%s in %s\n", lw_say_bytes(total_bytes(inventory)).text, inventory->root);
    } else {
        cli_print("There are no models in %s\n", inventory->root);
    }
    bool has_heading = false;
    for (const lw_known_model *known = lw_known_models; known->name; known++) {
        if (find(inventory, known)) {
            continue;
        }
        if (!has_heading) {
            cli_print("\n%-*s %9s  short name\n", width, "not downloaded", "size");
            has_heading = true;
        }
        cli_print("%-*s %6.1f GB  %s\n", width, known->repository, known->download_gb, known->name);
    }
    cli_print("\nThe default is %s%s.\n", default_model(),
              lw_own_default_model() ? ", from " LW_MODEL_VARIABLE : "; " LW_MODEL_VARIABLE " sets another");
}

static lw_status run(const cli_settings *settings)
{
    lw_inventory inventory;
    lw_status status = lw_inventory_take(&inventory, &cli_observer);
    if (status == LW_OK && settings->json) {
        status = cli_print_json(cli_json_with_warnings(as_json(&inventory)));
    } else if (status == LW_OK) {
        print_text(&inventory);
    }
    lw_inventory_free(&inventory);
    return status;
}

const cli_command cli_list_command = {
    .name = "list",
    .usage = "",
    .summary = "list the downloaded models, and the short names",
    .details =
        "Lists the models in the Hugging Face cache with their sizes, whichever program fetched them, "
        "and the models that have short names. A repository's GGUF files stand below it, by their tags. "
        "An incomplete model lacks files that Longwave needs. Makes no request.",
    .example = "--json",
    .options = CLI_BIT(CLI_JSON) | CLI_BIT(CLI_QUIET) | CLI_BIT(CLI_HELP),
    .run = run,
};
