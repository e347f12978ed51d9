#include "model/family.h"

#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"

static const lw_naming transformers_naming = {
    .layer_prefix = "model.layers.",
    .roles =
        {
            [LW_ROLE_ATTENTION_NORM] = "input_layernorm.weight",
            [LW_ROLE_QUERY] = "self_attn.q_proj.weight",
            [LW_ROLE_KEY] = "self_attn.k_proj.weight",
            [LW_ROLE_VALUE] = "self_attn.v_proj.weight",
            [LW_ROLE_OUTPUT] = "self_attn.o_proj.weight",
            [LW_ROLE_FEED_FORWARD_NORM] = "post_attention_layernorm.weight",
            [LW_ROLE_GATE] = "mlp.gate_proj.weight",
            [LW_ROLE_UP] = "mlp.up_proj.weight",
            [LW_ROLE_DOWN] = "mlp.down_proj.weight",
            [LW_ROLE_EMBEDDING] = "model.embed_tokens.weight",
            [LW_ROLE_FINAL_NORM] = "model.norm.weight",
            [LW_ROLE_HEAD] = "lm_head.weight",
        },
};

static const lw_naming gguf_naming = {
    .layer_prefix = "blk.",
    .roles =
        {
            [LW_ROLE_ATTENTION_NORM] = "attn_norm.weight",
            [LW_ROLE_QUERY] = "attn_q.weight",
            [LW_ROLE_KEY] = "attn_k.weight",
            [LW_ROLE_VALUE] = "attn_v.weight",
            [LW_ROLE_OUTPUT] = "attn_output.weight",
            [LW_ROLE_FEED_FORWARD_NORM] = "ffn_norm.weight",
            [LW_ROLE_GATE] = "ffn_gate.weight",
            [LW_ROLE_UP] = "ffn_up.weight",
            [LW_ROLE_DOWN] = "ffn_down.weight",
            [LW_ROLE_EMBEDDING] = "token_embd.weight",
            [LW_ROLE_FINAL_NORM] = "output_norm.weight",
            [LW_ROLE_HEAD] = "output.weight",
        },
};

static const lw_family families[] = {
    {
        .names = {[LW_SOURCE_FOLDER] = "llama", [LW_SOURCE_GGUF] = "llama"},
        .model_class = "LlamaForCausalLM",
        .naming = {[LW_SOURCE_FOLDER] = &transformers_naming, [LW_SOURCE_GGUF] = &gguf_naming},
        .gguf_interleaves_pairs = true,
        .defaults =
            {
                .family = "llama",
                .layers = 32,
                .hidden = 4096,
                .feed_forward = 11008,
                .heads = 32,
                .vocab = 32000,
                .trained_length = 2048,
                .norm_epsilon = 1e-6F,
                .rope_base = 10000,
            },
    },
};

lw_status lw_family_find(const lw_family **out, lw_source source, const char *name, const char *file)
{
    char known[LW_ERROR_BYTES / 4] = "";
    for (size_t i = 0; i < LW_COUNT(families); i++) {
        const char *candidate = families[i].names[source];
        if (strcmp(candidate, name) == 0) {
            *out = &families[i];
            return LW_OK;
        }
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", i > 0 ? ", " : "", candidate);
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the architecture \"%s\" is not supported; Longwave runs: %s",
                   file, name, known);
}
