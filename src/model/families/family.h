/* The model families that Longwave runs. Each is defined in families/, and has a row in family.c. */
#ifndef LW_MODEL_FAMILIES_FAMILY_H
#define LW_MODEL_FAMILIES_FAMILY_H

#include "formats/gguf.h"
#include "formats/json.h"
#include "model/config/recipe.h"
#include "model/role.h"

/* Where config.json has the text model of a multimodal one, whose other towers' tensors are passed over. */
typedef enum lw_wrapping {
    LW_TEXT_ONLY,
    LW_IN_TEXT_CONFIG,
    LW_IN_TEXT_CONFIG_OR_TOP /* and the head is tied if either says so */
} lw_wrapping;

typedef struct lw_family {
    /* model_type in config.json, and general.architecture in GGUF. NULL where it goes by another's name. */
    const char *names[LW_SOURCES];
    const char *model_class; /* in config.json's "architectures" */
    lw_wrapping wrapping;
    bool gguf_interleaves_pairs;
    bool gguf_has_longrope;
    bool folder_norms_lack_one; /* a norm's weight is 1 + what is stored */

    const lw_recipe *defaults; /* what transformers takes for a key that config.json omits */

    /* Replaces those, in a wrapper that may hold one of several text models. May be NULL. */
    lw_status (*choose_defaults)(lw_recipe *recipe, const lw_json *text);
    /* Reads the keys that not every family has. */
    lw_status (*read_json)(lw_recipe *recipe, const lw_json *json);
    /* Where they differ from `defaults`, given the model's sizes. May be NULL. */
    void (*set_gguf_defaults)(lw_recipe *recipe);
    /* Then reads the keys that only this family has. May be NULL. */
    lw_status (*read_gguf)(lw_recipe *recipe, const lw_gguf *gguf);
} lw_family;

extern const lw_family lw_llama;
extern const lw_family lw_mistral, lw_ministral3, lw_mistral3;
extern const lw_family lw_gemma, lw_gemma2, lw_gemma3, lw_gemma3_multimodal;
extern const lw_family lw_gemma4, lw_gemma4_multimodal, lw_gemma4_unified;
extern const lw_family lw_qwen2, lw_qwen3, lw_qwen2_5_vl, lw_qwen2_5_vl_of_ollama, lw_qwen3_vl;
extern const lw_family lw_qwen35, lw_qwen35_multimodal;
extern const lw_family lw_smollm3, lw_granite, lw_phi3;

/* Refuses an unknown family, in a message that begins with `file`. */
lw_status lw_family_find(const lw_family **out, lw_source source, const char *name, const char *file);

#endif
