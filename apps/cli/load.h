/* The model and the stream that the settings ask for. */
#ifndef LW_CLI_LOAD_H
#define LW_CLI_LOAD_H

#include <longwave/recall.h>

#include "options.h"

enum {
    /* The engine is fastest when a call ends on a multiple of this many tokens of the stream. */
    CLI_BLOCK = 128
};

/* For a stream that only reads text: nothing is pinned, and there is no recall. */
lw_stream_options cli_stream_options(const cli_settings *settings);

/* What is given, over the model's own settings, over the usual ones. */
lw_sampling cli_sampling(const cli_settings *settings, const lw_model *model, float usual_temperature);

/* It points into itself, so it must not move. */
typedef struct cli_stream_plan {
    lw_stream_options options;
    lw_recall_options recall;
} cli_stream_plan;

/* For a stream as `run` has it. */
lw_status cli_plan_conversation(cli_stream_plan *out, const lw_model *model, uint32_t pinned,
                                const cli_settings *settings);

/* The same for a command that only measures such a stream. Nothing is pinned if the tokenizer is NULL or its
 * template does not work. */
lw_status cli_plan_as_run(cli_stream_plan *out, const lw_model *model, const lw_tokenizer *tokenizer,
                          const cli_settings *settings);

/* The model's description, checked against the settings. Reads and downloads no weights. */
lw_status cli_describe_model(lw_model **out, const cli_settings *settings);

/* Whatever can be refused from the description is refused before the weights are downloaded or read. */
lw_status cli_load_model(lw_model **out, const cli_settings *settings);

/* From now on, cli_load_model() leaves the weights to this, which loads only a share of them. */
typedef lw_status (*cli_loader_fn)(lw_model **out, const cli_settings *settings);
void cli_set_loader(cli_loader_fn loader);

lw_model_options cli_model_options(const cli_settings *settings);

/* These cannot fail for a handle that is not NULL. */
lw_model_info cli_model_info(const lw_model *model);
lw_stream_info cli_stream_info(const lw_stream *stream);

/* How many of `available` tokens a stream at `position` can read so that it ends on a block. May be 0. */
size_t cli_whole_blocks(uint64_t position, size_t available);

#endif
