/* A model with seeded random weights, written as real files.
 *
 *     tiny_model model = tiny_model_default();
 *     model.config.layers = 3;
 *     tiny_model_write(&model, folder);
 *
 * Attention scores have a standard deviation of about 3, so a few keys get most of each query's weight, and a
 * wrong position, key or scale shows in the logits. */
#ifndef LW_TESTS_TINY_MODEL_H
#define LW_TESTS_TINY_MODEL_H

#include "model/load/files.h"
#include "support/writers.h"

/* The tokenizer is byte-level BPE with a ChatML template. Ids below 256 are the bytes themselves. The merges
 * " t", "he", " the", "in" and "ing" follow the special tokens. */
enum {
    TINY_END_OF_TEXT = 256,
    TINY_IM_START = 257,
    TINY_IM_END = 258, /* ends a reply */
    TINY_FIRST_MERGE = 259,
    TINY_TOKENS = 264 /* the least config.vocab with which the tokenizer can be used */
};

typedef struct tiny_model {
    lw_config config; /* its tables, scales and caps are not used */
    double rope_base;
    lw_type type; /* of the stored weights: LW_F32, LW_F16 or LW_BF16 */
    size_t shards;
    uint64_t seed;
    /* Tensors by their names in the file, or NULL. */
    const char *omit;  /* is left out */
    const char *extra; /* is added, as a copy of the embedding */
} tiny_model;

/* 2 layers, hidden 64, feed-forward 160, 4 heads of 32 on 2 KV heads, 288 rows of vocabulary, trained to
 * 8,192, untied, as f32 in one file. */
tiny_model tiny_model_default(void);

/* The same shape with every bias: LLaMA's extras. */
tiny_model tiny_model_with_biases(void);

/* The same shape as Gemma 3, with all its norms, and a first layer that slides over 40 tokens. */
tiny_model tiny_model_gemma3(void);

/* Writes config.json, the weights and the tokenizer's files into an existing folder. */
void tiny_model_write(const tiny_model *model, const char *folder);

/* The same model and tokenizer as llama.cpp's converter writes them. It cannot state `config.gelu`. */
test_path tiny_model_write_gguf(const tiny_model *model, const char *folder, const char *name);
void tiny_model_add_to_gguf(test_gguf *gguf, const tiny_model *model);

/* What tiny_model_write() puts into config.json. */
json_t *tiny_model_config_json(const tiny_model *model);

typedef struct tiny_tensor {
    size_t rows;
    size_t columns;
    float *values; /* to be released with free() */
} tiny_tensor;

/* A tensor as transformers lays it out, rounded to the stored type. */
tiny_tensor tiny_model_tensor(const tiny_model *model, lw_role role, size_t layer);

#endif
