/* Readers for keys that several families share. An absent key changes nothing. */
#ifndef LW_MODEL_CONFIG_KEYS_H
#define LW_MODEL_CONFIG_KEYS_H

#include "formats/gguf.h"
#include "formats/json.h"
#include "model/config/recipe.h"

/* Null counts as absent. */
lw_status lw_key_number(double *out, const lw_json *json, const char *key, lw_range range);

/* Null turns a setting off, and gives 0. */
lw_status lw_key_number_or_off(double *out, const lw_json *json, const char *key, lw_range range);

lw_status lw_key_attention_bias(lw_recipe *recipe, const lw_json *json);
lw_status lw_key_activation(lw_recipe *recipe, const lw_json *json, const char *key);

/* attention_bias, mlp_bias and hidden_act. */
lw_status lw_keys_llama(lw_recipe *recipe, const lw_json *json);

/* layer_types, in which there may be one kind besides full attention. */
lw_status lw_key_layer_types(lw_recipe *recipe, const lw_json *json, lw_layer_kind other);

/* sliding_window and layer_types. */
lw_status lw_keys_sliding(lw_recipe *recipe, const lw_json *json);

/* rope_theta, rope_scaling and rope_parameters. The trained length must have been read. */
lw_status lw_keys_rope(lw_recipe *recipe, const lw_json *json);

/* The key is given without the architecture's name. */
lw_status lw_gguf_key_number(double *out, const lw_gguf *gguf, const char *key, lw_range range);

lw_status lw_gguf_key_sliding_pattern(lw_recipe *recipe, const lw_gguf *gguf);

/* What transformers calls a kind of layer. */
const char *lw_layer_kind_name(lw_layer_kind kind);

#endif
