/* What a tokenizer holds, and the loaders that fill it. A new kind of file is one more loader. */
#ifndef LW_TEXT_TOKENIZER_H
#define LW_TEXT_TOKENIZER_H

#include <longwave/text.h>

#include "text/chatml.h"
#include "text/pattern.h"
#include "text/vocabulary.h"

enum {
    LW_MAX_RULES = 16
};

struct lw_tokenizer {
    lw_vocabulary vocabulary;
    pcre2_code *rules[LW_MAX_RULES]; /* each splits the pieces that the one before it made */
    size_t rule_count;
    lw_token bos; /* goes before raw text */

    char *template_file; /* where the template is, or the model if it has none; for messages */
    bool has_template;
    lw_chatml *chatml;     /* NULL unless the template is ChatML */
    lw_token template_bos; /* what a template means by bos_token, which raw text need not start with */
};

/* Each fills a tokenizer that is empty. After a failure it is fit only to be freed. */
lw_status lw_tokenizer_read_folder(lw_tokenizer *tokenizer, const char *folder);
lw_status lw_tokenizer_read_gguf(lw_tokenizer *tokenizer, const char *path);

/* The vocabulary, the rules and the BOS of a tokenizer.json. */
lw_status lw_tokenizer_read_json(lw_tokenizer *tokenizer, const char *path);

lw_status lw_tokenizer_add_rule(lw_tokenizer *tokenizer, const char *pattern, bool literal);

/* Call it once the vocabulary is complete. The source's text is NULL if the model has no template. */
lw_status lw_tokenizer_set_template(lw_tokenizer *tokenizer, lw_string source, const char *file);

/* Returns `status`. If that is a failure, puts the file's name before its message. */
lw_status lw_blame(lw_status status, const char *file);

#endif
