/* The model families that Longwave runs. Each is defined in families/, and has a row in family.c. */
#ifndef LW_MODEL_FAMILIES_FAMILY_H
#define LW_MODEL_FAMILIES_FAMILY_H

#include "formats/gguf.h"
#include "formats/json.h"
#include "model/config/recipe.h"
#include "model/role.h"

typedef struct lw_family {
    /* model_type in config.json; general.architecture in GGUF, or NULL if that calls it by another's. */
    const char *names[LW_SOURCES];
    const char *model_class; /* in config.json's "architectures" */
    bool multimodal;         /* the config is under "text_config", and there are other towers' tensors */
    bool gguf_interleaves_pairs;
    bool folder_norms_lack_one; /* a norm's weight is 1 + what is stored */

    const lw_recipe *defaults; /* what transformers takes for a key that config.json omits */

    /* Reads the keys that not every family has. */
    lw_status (*read_json)(lw_recipe *recipe, const lw_json *json);
    /* Where they differ from `defaults`, given the model's sizes. May be NULL. */
    void (*set_gguf_defaults)(lw_recipe *recipe);
    /* Then reads the keys that only this family has. May be NULL. */
    lw_status (*read_gguf)(lw_recipe *recipe, const lw_gguf *gguf);
} lw_family;

extern const lw_family lw_llama, lw_mistral;
extern const lw_family lw_gemma, lw_gemma2, lw_gemma3, lw_gemma3_multimodal;
extern const lw_family lw_qwen2, lw_qwen3;
extern const lw_family lw_smollm3, lw_granite;

/* Refuses an unknown family, in a message that begins with `file`. */
lw_status lw_family_find(const lw_family **out, lw_source source, const char *name, const char *file);

#endif
