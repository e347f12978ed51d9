/* OpenAI's dialect: chat completions, text completions, and the list of models. */
#ifndef LW_SERVER_OPENAI_H
#define LW_SERVER_OPENAI_H

#include "server/api/dialect.h"

extern const server_dialect server_openai;

/* For the dialects that word their errors alike. */
char *server_openai_on_error(const server_fault *fault, bool streams);

lw_status server_openai_parse_chat(server_request *request);
lw_status server_openai_parse_text(server_request *request);

#endif
