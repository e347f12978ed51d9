/* A model's chat template, and where it comes from. */
#ifndef LW_TEXT_TEMPLATE_H
#define LW_TEXT_TEMPLATE_H

#include <longwave/text.h>

#include "formats/gguf.h"
#include "text/chatml.h"

typedef struct lw_template {
    char *file; /* where the template is, or the model if it has none; for messages */
    char *bos;  /* what a template means by bos_token and eos_token, or NULL */
    char *eos;
    bool present;
    lw_chatml *chatml; /* NULL unless the template is ChatML */
} lw_template;

/* Each fills the tokenizer's template, and may mark tokens as special or as ends. Call it last, when the
 * tokenizer can encode. */
lw_status lw_template_read_folder(lw_tokenizer *tokenizer, const char *folder);
lw_status lw_template_read_gguf(lw_tokenizer *tokenizer, const lw_gguf *gguf);

void lw_template_free(lw_template *chat);

#endif
