/* From what a user calls a model to that model: a folder, a .gguf file, a short name, or a name on the hub or
 * in Ollama's store. */
#ifndef LW_HUB_MODELS_H
#define LW_HUB_MODELS_H

#include <longwave/conversation.h>

#include "hub/hub.h"

typedef struct lw_model_request {
    const char *name;
    const char *revision;     /* NULL for main */
    bool asks_weights;        /* those of the options were chosen, and are not just the default */
    lw_model_options options; /* but for their callback */
    const lw_observer *observer;
} lw_model_request;

/* Whether the text is for the hub, going by its form alone. */
bool lw_is_hub_name(const char *text);

/* An existing path is given back as it is, and a hub name is fetched. Release the path with free(). */
lw_status lw_locate_model(char **path, const lw_model_request *request, lw_hub_parts parts);

/* Reads and downloads no weights. Also refuses a state that the model cannot have. */
lw_status lw_describe_model(lw_model **out, const lw_model_request *request,
                            const lw_conversation_options *options);

/* For a description: notes if the machine will be very slow, and fails unless it has room for the model and
 * one such state. A model that `is_shared` among ranks is not weighed. */
lw_status lw_check_machine(const lw_model *description, const lw_conversation_options *options,
                           bool is_shared);

/* Call those two first, so that nothing is downloaded in vain. */
lw_status lw_open_model(lw_model **out, const lw_model_request *request);

/* Its steps, for a caller that loads the path itself. The second records where on the hub the model is from.
 */
lw_model_options lw_model_options_of(const lw_model_request *request);
lw_status lw_name_model(lw_model *model, const lw_model_request *request, const char *path);

#endif
