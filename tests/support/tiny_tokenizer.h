/* The tokenizer that tiny_model.h describes. */
#ifndef LW_TESTS_TINY_TOKENIZER_H
#define LW_TESTS_TINY_TOKENIZER_H

#include "support/writers.h"

/* tokenizer.json and tokenizer_config.json */
void tiny_tokenizer_write(const char *folder);

void tiny_tokenizer_add_to_gguf(test_gguf *gguf);

#endif
