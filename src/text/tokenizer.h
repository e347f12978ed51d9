/* What a tokenizer holds, and the loaders that fill it. A new kind of file is one more loader. */
#ifndef LW_TEXT_TOKENIZER_H
#define LW_TEXT_TOKENIZER_H

#include <longwave/text.h>

#include "text/pattern.h"
#include "text/template.h"
#include "text/vocabulary.h"

enum {
    LW_MAX_RULES = 16
};

struct lw_tokenizer {
    lw_vocabulary vocabulary;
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

lw_status lw_tokenizer_add_rule(lw_tokenizer *tokenizer, const char *pattern, bool literal);

/* Returns `status`. If that is a failure, puts the file's name before its message. */
lw_status lw_blame(lw_status status, const char *file);

#endif
