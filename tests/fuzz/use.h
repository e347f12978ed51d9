/* Uses what has loaded, and checks what must hold for anything that loads. Each returns whether no call
 * failed. */
#ifndef LW_TESTS_USE_H
#define LW_TESTS_USE_H

#include <longwave/longwave.h>

#include "fuzz.h"

bool fuzz_use_tokenizer(const lw_tokenizer *tokenizer, lw_string text);

/* With the tokenizer's own template if `custom` is NULL. The user says `text`. */
bool fuzz_use_template(const lw_tokenizer *tokenizer, const lw_chat_template *custom, lw_string text);

/* Feeds so many tokens, and samples one. */
bool fuzz_use_stream(lw_stream *stream, const lw_model *model, size_t tokens);

/* Describes the model, and plans its streams. */
bool fuzz_describe_model(lw_model_info *out, const char *path);

bool fuzz_run_model(const char *path, lw_weights weights);

#endif
