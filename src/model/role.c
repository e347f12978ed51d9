#include "model/role.h"

#include "base/numbers.h"

#define MATRIX(folder, gguf, outputs, inputs)                                                                \
    .names = {folder ".weight", gguf ".weight"}, .kind = LW_KIND_MATRIX, .rows = LW_AXIS_##outputs,          \
    .columns = LW_AXIS_##inputs
#define NORM(folder, gguf, length)                                                                           \
    .names = {folder ".weight", gguf ".weight"}, .kind = LW_KIND_NORM, .columns = LW_AXIS_##length
#define BIAS(folder, gguf, length)                                                                           \
    .names = {folder ".bias", gguf ".bias"}, .kind = LW_KIND_BIAS, .columns = LW_AXIS_##length

static const lw_role_traits roles[LW_ROLES] = {
    [LW_ROLE_ATTENTION_NORM] = {NORM("input_layernorm", "attn_norm", HIDDEN)},
    [LW_ROLE_QUERY] = {MATRIX("self_attn.q_proj", "attn_q", QUERIES, HIDDEN), .rotated = true},
    [LW_ROLE_KEY] = {MATRIX("self_attn.k_proj", "attn_k", KEYS, HIDDEN), .rotated = true},
    [LW_ROLE_VALUE] = {MATRIX("self_attn.v_proj", "attn_v", KEYS, HIDDEN)},
    [LW_ROLE_OUTPUT] = {MATRIX("self_attn.o_proj", "attn_output", HIDDEN, QUERIES)},
    [LW_ROLE_FEED_FORWARD_NORM] = {NORM("post_attention_layernorm", "ffn_norm", HIDDEN)},
    [LW_ROLE_GATE] = {MATRIX("mlp.gate_proj", "ffn_gate", FEED_FORWARD, HIDDEN)},
    [LW_ROLE_UP] = {MATRIX("mlp.up_proj", "ffn_up", FEED_FORWARD, HIDDEN)},
    [LW_ROLE_DOWN] = {MATRIX("mlp.down_proj", "ffn_down", HIDDEN, FEED_FORWARD)},

    [LW_ROLE_QUERY_BIAS] = {BIAS("self_attn.q_proj", "attn_q", QUERIES), LW_QKV_BIASES, .rotated = true},
    [LW_ROLE_KEY_BIAS] = {BIAS("self_attn.k_proj", "attn_k", KEYS), LW_QKV_BIASES, .rotated = true},
    [LW_ROLE_VALUE_BIAS] = {BIAS("self_attn.v_proj", "attn_v", KEYS), LW_QKV_BIASES},
    [LW_ROLE_OUTPUT_BIAS] = {BIAS("self_attn.o_proj", "attn_output", HIDDEN), LW_OUTPUT_BIAS},
    [LW_ROLE_GATE_BIAS] = {BIAS("mlp.gate_proj", "ffn_gate", FEED_FORWARD), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_UP_BIAS] = {BIAS("mlp.up_proj", "ffn_up", FEED_FORWARD), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_DOWN_BIAS] = {BIAS("mlp.down_proj", "ffn_down", HIDDEN), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_QUERY_NORM] = {NORM("self_attn.q_norm", "attn_q_norm", HEAD), LW_HEAD_NORMS},
    [LW_ROLE_KEY_NORM] = {NORM("self_attn.k_norm", "attn_k_norm", HEAD), LW_HEAD_NORMS},
    [LW_ROLE_OUTPUT_NORM] = {NORM("post_attention_layernorm", "post_attention_norm", HIDDEN), LW_POST_NORMS},
    [LW_ROLE_DOWN_NORM] = {NORM("post_feedforward_layernorm", "post_ffw_norm", HIDDEN), LW_POST_NORMS},

    [LW_ROLE_EMBEDDING] = {MATRIX("embed_tokens", "token_embd", VOCAB, HIDDEN)},
    [LW_ROLE_FINAL_NORM] = {NORM("norm", "output_norm", HIDDEN)},
    [LW_ROLE_HEAD] = {MATRIX("lm_head", "output", VOCAB, HIDDEN)},
};

const lw_role_traits *lw_role_traits_of(lw_role role)
{
    return &roles[role];
}

bool lw_has_role(const lw_config *config, lw_role role)
{
    return (config->extras & roles[role].extra) == roles[role].extra;
}

/* Roles that lie one after another in a tensor. */
typedef struct fusion {
    lw_role first;
    lw_role last;
    const char *names[LW_SOURCES];
} fusion;

static const fusion *fusion_of(const lw_config *config, lw_role role)
{
    static const fusion fusions[] = {
        {LW_ROLE_QUERY, LW_ROLE_VALUE, {"self_attn.qkv_proj.weight", "attn_qkv.weight"}},
        {LW_ROLE_GATE, LW_ROLE_UP, {"mlp.gate_up_proj.weight", "ffn_up.weight"}},
    };
    for (size_t i = 0; config->fused && i < LW_COUNT(fusions); i++) {
        if (role >= fusions[i].first && role <= fusions[i].last) {
            return &fusions[i];
        }
    }
    return NULL;
}

lw_role_place lw_role_place_in(const lw_config *config, lw_role role)
{
    const fusion *fused = fusion_of(config, role);
    lw_role_place place = {0};
    for (lw_role part = fused ? fused->first : role; part <= (fused ? fused->last : role); part++) {
        place.first_row = part == role ? place.tensor_rows : place.first_row;
        place.tensor_rows += lw_axis_length(config, roles[part].rows);
    }
    return place;
}

const char *lw_role_name(const lw_config *config, lw_role role, lw_source source)
{
    const fusion *fused = fusion_of(config, role);
    if (fused) {
        return fused->names[source];
    }
    /* transformers gives this norm's usual name to the one after attention, where there is one. */
    if (role == LW_ROLE_FEED_FORWARD_NORM && source == LW_SOURCE_FOLDER && config->extras & LW_POST_NORMS) {
        return "pre_feedforward_layernorm.weight";
    }
    return roles[role].names[source];
}

size_t lw_axis_length(const lw_config *config, lw_axis axis)
{
    const size_t lengths[LW_AXES] = {
        [LW_AXIS_ONE] = 1,
        [LW_AXIS_HEAD] = config->head_size,
        [LW_AXIS_HIDDEN] = config->hidden,
        [LW_AXIS_QUERIES] = config->heads * config->head_size,
        [LW_AXIS_KEYS] = config->kv_heads * config->head_size,
        [LW_AXIS_FEED_FORWARD] = config->feed_forward,
        [LW_AXIS_VOCAB] = config->vocab,
    };
    return lengths[axis];
}
