/* The dialects beside that of OpenAI's completions. */
#ifndef LW_SERVER_DIALECTS_H
#define LW_SERVER_DIALECTS_H

#include "server/api/dialect.h"

/* OpenAI's Responses API, with no stored state. */
extern const server_dialect server_responses;
lw_status server_responses_parse(server_request *request);

/* Anthropic's Messages API. */
extern const server_dialect server_anthropic;
lw_status server_anthropic_parse(server_request *request);

extern const server_dialect server_ollama;
lw_status server_ollama_parse_chat(server_request *request);
lw_status server_ollama_parse_generate(server_request *request);

/* /tokenize and /detokenize, as llama.cpp's server and vLLM have them. */
extern const server_dialect server_tokens;

#endif
