/* Reading a request's parameters, whichever dialect has them. A failure is about the one that was named last.
 */
#ifndef LW_SERVER_PARAMETERS_H
#define LW_SERVER_PARAMETERS_H

#include "server/api/request.h"

/* Set the first two members, and zero the rest. */
typedef struct server_parameters {
    server_request *request;
    json_t *object;
    const char *taken[48]; /* the keys that have been read */
    size_t count;
} server_parameters;

/* Names the parameter, and gives its value; or NULL if that is absent or null. The functions that are given
 * NULL leave the default. */
json_t *server_take(server_parameters *p, const char *key);

/* The same for any object's member, but it is not named. */
json_t *server_member(json_t *object, const char *key);
bool server_is_word(json_t *value, const char *word);

void server_name(server_request *request, const char *format, ...) __attribute__((format(printf, 2, 3)));
lw_status server_reject(const server_request *request, const char *expected);
lw_status server_lack(const server_request *request, const char *why);

/* Refuses the parameter unless it is absent, false or empty. */
lw_status server_take_none(server_parameters *p, const char *key, const char *why);

lw_status server_get_flag(bool *out, const server_request *request, json_t *value);
lw_status server_get_count(size_t *out, const server_request *request, json_t *value, size_t least,
                           size_t most);

lw_status server_read_max_tokens(server_request *request, json_t *value);
lw_status server_read_stop(server_request *request, json_t *value);

/* By the names that the dialects share. The temperature is for a model that states none. */
lw_status server_read_sampling(server_parameters *p, float usual_temperature);

/* Tools that only a provider can run are left out, with a warning. */
lw_status server_read_tools(server_request *request, json_t *value);

/* As lw_tools_choose() has it, for a name that can be any. */
lw_status server_choose_tool(server_request *request, json_t *name);

/* OpenAI's two, in the form of either API. */
lw_status server_read_tool_choice(server_parameters *p);

/* NULL stands for any object. */
lw_status server_read_schema(server_request *request, json_t *schema);

/* OpenAI's: text, json_object or json_schema. */
lw_status server_read_format(server_request *request, json_t *value);

/* A level of reasoning, or a boolean. */
lw_status server_read_effort(server_request *request, json_t *value);

/* Warns of the keys that were not read, but for the harmless ones, which end with NULL. */
lw_status server_warn_of_rest(server_parameters *p, const char *const *harmless);

/* A history in OpenAI's form, which the request keeps. It takes the place of the parameter `key`. */
lw_status server_read_messages(server_request *request, const char *key, json_t *messages);

/* Raw text or token ids, or a list of those. */
lw_status server_read_prompts(server_request *request, json_t *value);

/* For a dialect that makes such a history: `translate` fills an empty one, which is then read. */
lw_status server_translate_messages(server_parameters *p, const char *key,
                                    lw_status (*translate)(server_parameters *p, json_t *messages));

/* It takes over the message, and fails if either is NULL. */
lw_status server_add_message(json_t *messages, json_t *message);

/* A paragraph for a list of parts in that form. `source` may be NULL. */
lw_status server_add_paragraph(server_request *request, json_t *parts, json_t *text, json_t *source);

#endif
