/* The steps that tokenizer.json puts around its vocabulary. */
#ifndef LW_TEXT_JSON_STEPS_H
#define LW_TEXT_JSON_STEPS_H

#include "text/tokenizer.h"

/* The normaliser, the pre-tokenizer and the decoder, which together say how the vocabulary is spelled. */
lw_status lw_read_json_steps(lw_alphabet *alphabet, lw_tokenizer *tokenizer, const lw_json *root);

/* The post-processor, for a tokenizer that has its vocabulary. */
lw_status lw_read_json_bos(lw_tokenizer *tokenizer, const lw_json *root);

/* Refuses an object that sets `key` to anything that has an effect. `kind` says what that is a key of. */
lw_status lw_require_off(const lw_json *json, const char *key, const char *kind);

/* The object at `index` in the list called `name`. */
lw_status lw_json_item(lw_json *out, const json_t *list, size_t index, const char *file, const char *name);

#endif
