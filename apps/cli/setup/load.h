/* The model and the stream that the settings ask for. */
#ifndef LW_CLI_LOAD_H
#define LW_CLI_LOAD_H

#include "chat/setup.h"
#include "cli/args/options.h"
#include "hub/models.h"
#include "stream/stream.h"

lw_model_request cli_model_request(const cli_settings *settings);

/* Whether the model is the one that the environment names, for want of another. */
bool cli_takes_own_default(const cli_settings *settings);

/* Says that the default model is a small one, unless somebody has chosen a model. */
void cli_note_small_model(const cli_settings *settings);

/* An existing path is given back as it is, and a hub name is fetched. Release the path with free(). */
lw_status cli_locate(char **path, const cli_settings *settings, lw_hub_parts parts);

/* Locates the model, and loads only its tokenizer. */
lw_status cli_load_tokenizer(lw_tokenizer **out, const cli_settings *settings);

/* The model's description, checked against the settings. Reads and downloads no weights. */
lw_status cli_describe_model(lw_model **out, const cli_settings *settings);

/* Whatever can be refused from the description is refused before the weights are downloaded or read. */
lw_status cli_load_model(lw_model **out, const cli_settings *settings);

/* From now on, cli_load_model() leaves the weights to this, which loads only a share of them. */
typedef lw_status (*cli_loader_fn)(lw_model **out, const cli_settings *settings);
void cli_set_loader(cli_loader_fn loader);

/* What is given, over the model's own settings, over the usual ones. */
lw_sampling cli_sampling(const cli_settings *settings, const lw_model *model, float usual_temperature);

/* It points into itself, so it must not move. */
typedef struct cli_stream_plan {
    lw_chat_setup setup;
    lw_stream_options options;
} cli_stream_plan;

/* For a command that only measures a stream as `run` has it. Nothing is pinned if the tokenizer is NULL or
 * its template does not work. */
lw_status cli_plan_as_run(cli_stream_plan *out, const lw_model *model, const lw_tokenizer *tokenizer,
                          const cli_settings *settings);

#endif
