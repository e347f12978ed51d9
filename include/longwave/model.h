/* A pretrained model. */
#ifndef LONGWAVE_MODEL_H
#define LONGWAVE_MODEL_H

#include <longwave/common.h>
#include <longwave/text.h>

/* Weights, a tokenizer and the threads that run them. Immutable, and may be shared between threads: their
 * steps take turns, and each step uses all of the model's threads. */
typedef struct lw_model lw_model;

/* What safetensors weights become at load. A GGUF file runs as stored. */
typedef enum lw_weights {
    LW_WEIGHTS_Q8_0 = 0,
    LW_WEIGHTS_F32 = 1,
    LW_WEIGHTS_BF16 = 2,
    LW_WEIGHTS_Q4_0 = 3
} lw_weights;

typedef struct lw_model_options {
    size_t size;
    lw_weights weights;
    /* Default (0): one for each core in the affinity mask, up to the whole CPUs in the cgroup quota. At most
     * 1,024. */
    uint32_t threads;
    /* Check the model and read its description, but no weights and no tokenizer. Such a model serves only
     * lw_model_get_info() and lw_stream_plan(). A folder then needs nothing but config.json. */
    bool describe_only;
    /* Counts bytes of weights. */
    lw_progress_fn on_progress;
    void *user;
    /* "cpu", which NULL means too; "cuda" or "opencl" for the first such device; or a name from device.h. The
     * weights and the states of streams are then in that device's memory; snapshots stay in the host's. */
    const char *device;
} lw_model_options;

#define LW_MODEL_OPTIONS_INIT                                                                                \
    {                                                                                                        \
        sizeof(lw_model_options), LW_WEIGHTS_Q8_0, 0, false, NULL, NULL, NULL                                \
    }

/* `path` is a folder in the Hugging Face layout, or a GGUF file. */
LW_API lw_status lw_model_load(lw_model **out, const char *path, const lw_model_options *options);

/* Free the model's streams and snapshots first. */
LW_API void lw_model_free(lw_model *model);

/* Owned by the model. */
LW_API const lw_tokenizer *lw_model_tokenizer(const lw_model *model);

/* The strings are owned by the model. */
typedef struct lw_model_info {
    size_t size;
    const char *family;  /* such as "llama" or "gemma3" */
    const char *weights; /* the type that holds the most parameters, such as "q8_0" */
    const char *kernels; /* the instruction set in use: "plain", "avx2", "avx512" or "neon" */
    uint64_t parameters;
    uint64_t weight_bytes;  /* in memory */
    uint64_t scratch_bytes; /* working memory, shared by the model's streams */
    uint32_t layers;
    uint32_t hidden_size;
    uint32_t feed_forward_size;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t head_size;
    uint32_t vocab_size; /* the length of a row of logits */
    uint32_t trained_length;
    uint32_t threads;
    const char *device; /* as it was asked for */
    /* The part of weight_bytes that comes of holding IQ1, IQ2 and IQ3 tensors in a wider type. */
    uint64_t widening_bytes;
} lw_model_info;

#define LW_MODEL_INFO_INIT                                                                                   \
    {                                                                                                        \
        sizeof(lw_model_info), NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 0                 \
    }

LW_API lw_status lw_model_get_info(lw_model_info *out, const lw_model *model);

#endif
