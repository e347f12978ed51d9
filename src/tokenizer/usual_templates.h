/* Chat templates for the files that Ollama's converter left without one. They cover plain chats. */
#ifndef LW_TOKENIZER_USUAL_TEMPLATES_H
#define LW_TOKENIZER_USUAL_TEMPLATES_H

#include "tokenizer/vocabulary.h"

/* Chosen by the tokens that it needs. Its text is NULL if none fits. */
lw_string lw_usual_template(const lw_vocabulary *vocabulary);

#endif
