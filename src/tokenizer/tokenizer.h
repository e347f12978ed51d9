/* What a tokenizer holds, and the loaders that fill it. A new kind of file is one more loader. */
#ifndef LW_TOKENIZER_TOKENIZER_H
#define LW_TOKENIZER_TOKENIZER_H

#include <longwave/text.h>

#include "formats/json.h"
#include "tokenizer/stages/pattern.h"
#include "tokenizer/stages/stage.h"
#include "tokenizer/template.h"
#include "tokenizer/vocabulary.h"

enum {
    LW_MAX_RULES = 16
};

struct lw_tokenizer {
    lw_vocabulary vocabulary;
    lw_normalizer normalizer;
    lw_spacing metaspace;            /* comes after normalised added tokens are matched */
    pcre2_code *rules[LW_MAX_RULES]; /* each splits the pieces that the one before it made */
    size_t rule_count;
    lw_token bos; /* goes before raw text */
    lw_template chat;
};

/* Each fills a tokenizer that is empty. After a failure it is fit only to be freed. */
lw_status lw_tokenizer_read_folder(lw_tokenizer *tokenizer, const char *folder);
lw_status lw_tokenizer_read_gguf(lw_tokenizer *tokenizer, const char *path);

/* The vocabulary, the rules and the BOS of a tokenizer.json. */
lw_status lw_tokenizer_read_json(lw_tokenizer *tokenizer, const char *path);

/* The same for a tekken.json. */
lw_status lw_tokenizer_read_tekken(lw_tokenizer *tokenizer, const char *path);

/* The same for a tokenizer.model, with the tokenizer_config.json and the added_tokens.json beside it. */
lw_status lw_tokenizer_read_model(lw_tokenizer *tokenizer, const char *path, const lw_json *config,
                                  const lw_json *added);

/* The options of an added token, as tokenizer.json and tokenizer_config.json give them. */
lw_status lw_read_added_options(lw_added *added, bool *special, const lw_json *item);

/* The spacing for a file that says no more than whether there is a dummy space. */
lw_spacing lw_sentencepiece_spacing(bool has_dummy);

lw_status lw_tokenizer_add_rule(lw_tokenizer *tokenizer, const char *pattern, bool literal);

/* Lets a new decoder go on from earlier text, so that a space at its start is a real one. */
void lw_decoder_continue(lw_decoder *decoder);

/* A token's bytes as the decoder would take them next: without a dummy space, and also those of a special
 * one. */
lw_string lw_decoder_peek(const lw_decoder *decoder, lw_token token);

/* Returns `status`. If that is a failure, puts the file's name before its message. */
lw_status lw_blame(lw_status status, const char *file);

#endif
