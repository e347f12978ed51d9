/* From messages or a prompt to a script. A chat is marked and recalled for as `longwave chat` does it. */
#ifndef LW_SERVER_COMPOSE_H
#define LW_SERVER_COMPOSE_H

#include "chat/layout.h"
#include "server/request.h"
#include "server/script.h"

typedef struct server_composer {
    const lw_model *model;
    lw_chat_format format;
    lw_stream_options options;
    size_t opening; /* tokens between a question and its reply that later turns leave as they are */
} server_composer;

/* A template that is broken is no failure here: each chat will say so. */
lw_status server_composer_init(server_composer *out, const lw_model *model,
                               const lw_chat_template *chat_template, lw_stream_options options);

/* Each fills a script that has only its tenant and its meter, and which is to be freed whether or not it
 * succeeds. */
lw_status server_compose_chat(server_script *script, const server_composer *composer,
                              const lw_message *messages, const server_content *contents, size_t count);
lw_status server_compose_prompt(server_script *script, const server_composer *composer, const json_t *prompt);

/* The script of a chat's next turn, which is good up to its `history_end`. */
lw_status server_compose_sequel(server_script *script, const server_composer *composer,
                                const server_request *request, const char *reply, size_t length);

#endif
