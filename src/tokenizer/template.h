/* Chat templates, and where they come from. */
#ifndef LW_TOKENIZER_TEMPLATE_H
#define LW_TOKENIZER_TEMPLATE_H

#include <longwave/chat.h>

#include "formats/gguf.h"
#include "jinja/jinja.h"

struct lw_chat_template {
    char *file; /* where the template is, or the model if it has none; for messages */
    char *source;
    size_t length;

    /* NULL if there is no template or it cannot be parsed, since the model can still read raw text. */
    lw_jinja *jinja;
    lw_status status;
    char *failure;
};

/* As lw_chat_template_load(), from a source that was kept in `file`. */
lw_status lw_chat_template_parse(lw_chat_template **out, const char *source, size_t length, const char *file);

/* What a model's files say about chats. */
typedef struct lw_template {
    lw_chat_template *own;
    char *bos; /* what a template means by bos_token and eos_token, or NULL */
    char *eos;
} lw_template;

/* Each fills the tokenizer's `chat`. Call it once the vocabulary and the BOS are known. */
lw_status lw_template_read_folder(lw_tokenizer *tokenizer, const char *folder);
lw_status lw_template_read_gguf(lw_tokenizer *tokenizer, const lw_gguf *gguf);

void lw_template_free(lw_template *chat);

#endif
