#include "model/role.h"

#include "attention/delta.h"
#include "base/numbers.h"

#define MATRIX(folder, gguf, outputs, inputs)                                                                \
    .names = {folder ".weight", gguf ".weight"}, .kind = LW_KIND_MATRIX, .rows = LW_AXIS_##outputs,          \
    .columns = LW_AXIS_##inputs
#define NORM(folder, gguf, length)                                                                           \
    .names = {folder ".weight", gguf ".weight"}, .kind = LW_KIND_NORM, .columns = LW_AXIS_##length
#define BIAS(folder, gguf, length)                                                                           \
    .names = {folder ".bias", gguf ".bias"}, .kind = LW_KIND_BIAS, .columns = LW_AXIS_##length

#define DELTA(folder, gguf, role_kind, outputs, inputs)                                                      \
    .names = {"linear_attn." folder, gguf}, .kind = LW_KIND_##role_kind, .rows = LW_AXIS_##outputs,          \
    .columns = LW_AXIS_##inputs, .mixer = LW_MIXER_DELTA
#define ATTENDS .mixer = LW_MIXER_ATTENTION
#define OF_KEYS .mixer = LW_MIXER_OWN_KEYS

static const lw_role_traits roles[LW_ROLES] = {
    [LW_ROLE_ATTENTION_NORM] = {NORM("input_layernorm", "attn_norm", HIDDEN)},
    [LW_ROLE_QUERY] = {MATRIX("self_attn.q_proj", "attn_q", QUERIES, HIDDEN), .rotated = true, ATTENDS},
    [LW_ROLE_KEY] = {MATRIX("self_attn.k_proj", "attn_k", KEYS, HIDDEN), .rotated = true, OF_KEYS},
    [LW_ROLE_VALUE] = {MATRIX("self_attn.v_proj", "attn_v", KEYS, HIDDEN), OF_KEYS},
    [LW_ROLE_OUTPUT] = {MATRIX("self_attn.o_proj", "attn_output", HIDDEN, QUERIES), ATTENDS},
    [LW_ROLE_FEED_FORWARD_NORM] = {NORM("post_attention_layernorm", "ffn_norm", HIDDEN)},
    [LW_ROLE_GATE] = {MATRIX("mlp.gate_proj", "ffn_gate", FEED_FORWARD, HIDDEN)},
    [LW_ROLE_UP] = {MATRIX("mlp.up_proj", "ffn_up", FEED_FORWARD, HIDDEN)},
    [LW_ROLE_DOWN] = {MATRIX("mlp.down_proj", "ffn_down", HIDDEN, FEED_FORWARD)},

    [LW_ROLE_QUERY_BIAS] = {BIAS("self_attn.q_proj", "attn_q", QUERIES), LW_QKV_BIASES, .rotated = true,
                            ATTENDS},
    [LW_ROLE_KEY_BIAS] = {BIAS("self_attn.k_proj", "attn_k", KEYS), LW_QKV_BIASES, .rotated = true, OF_KEYS},
    [LW_ROLE_VALUE_BIAS] = {BIAS("self_attn.v_proj", "attn_v", KEYS), LW_QKV_BIASES, OF_KEYS},
    [LW_ROLE_OUTPUT_BIAS] = {BIAS("self_attn.o_proj", "attn_output", HIDDEN), LW_OUTPUT_BIAS, ATTENDS},
    [LW_ROLE_GATE_BIAS] = {BIAS("mlp.gate_proj", "ffn_gate", FEED_FORWARD), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_UP_BIAS] = {BIAS("mlp.up_proj", "ffn_up", FEED_FORWARD), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_DOWN_BIAS] = {BIAS("mlp.down_proj", "ffn_down", HIDDEN), LW_FEED_FORWARD_BIASES},
    [LW_ROLE_QUERY_NORM] = {NORM("self_attn.q_norm", "attn_q_norm", HEAD), LW_HEAD_NORMS, .rotated = true,
                            ATTENDS},
    [LW_ROLE_KEY_NORM] = {NORM("self_attn.k_norm", "attn_k_norm", HEAD), LW_HEAD_NORMS, .rotated = true,
                          OF_KEYS},
    [LW_ROLE_OUTPUT_NORM] = {NORM("post_attention_layernorm", "post_attention_norm", HIDDEN), LW_POST_NORMS},
    [LW_ROLE_DOWN_NORM] = {NORM("post_feedforward_layernorm", "post_ffw_norm", HIDDEN), LW_POST_NORMS},
    [LW_ROLE_OUTPUT_GATE] = {MATRIX("self_attn.q_proj", "attn_q", QUERIES, HIDDEN), LW_OUTPUT_GATE, ATTENDS},
    [LW_ROLE_LAYER_SCALE] = {{"layer_scalar", "layer_output_scale.weight"},
                             LW_KIND_VECTOR,
                             .extra = LW_LAYER_SCALES},
    [LW_ROLE_INPUT_GATE] = {MATRIX("per_layer_input_gate", "inp_gate", LAYER_INPUT, HIDDEN), LW_LAYER_INPUTS},
    [LW_ROLE_INPUT_DOWN] = {MATRIX("per_layer_projection", "proj", HIDDEN, LAYER_INPUT), LW_LAYER_INPUTS},
    [LW_ROLE_INPUT_DOWN_NORM] = {NORM("post_per_layer_input_norm", "post_norm", HIDDEN), LW_LAYER_INPUTS},

    [LW_ROLE_DELTA_INPUT] = {DELTA("in_proj_qkv.weight", "attn_qkv.weight", MATRIX, DELTA_CHANNELS, HIDDEN)},
    [LW_ROLE_DELTA_GATE] = {DELTA("in_proj_z.weight", "attn_gate.weight", MATRIX, DELTA_VALUES, HIDDEN)},
    [LW_ROLE_DELTA_BETA] = {DELTA("in_proj_b.weight", "ssm_beta.weight", MATRIX, DELTA_HEADS, HIDDEN)},
    [LW_ROLE_DELTA_ALPHA] = {DELTA("in_proj_a.weight", "ssm_alpha.weight", MATRIX, DELTA_HEADS, HIDDEN)},
    [LW_ROLE_DELTA_FILTER] = {DELTA("conv1d.weight", "ssm_conv1d.weight", FILTER, DELTA_CHANNELS, TAPS)},
    [LW_ROLE_DELTA_BIAS] = {DELTA("dt_bias", "ssm_dt.bias", VECTOR, ONE, DELTA_HEADS)},
    [LW_ROLE_DELTA_RATE] = {DELTA("A_log", "ssm_a", VECTOR, ONE, DELTA_HEADS)},
    [LW_ROLE_DELTA_NORM] = {DELTA("norm.weight", "ssm_norm.weight", VECTOR, ONE, DELTA_HEAD)},
    [LW_ROLE_DELTA_OUTPUT] = {DELTA("out_proj.weight", "ssm_out.weight", MATRIX, HIDDEN, DELTA_VALUES)},

    [LW_ROLE_EMBEDDING] = {MATRIX("embed_tokens", "token_embd", VOCAB, HIDDEN)},
    [LW_ROLE_FINAL_NORM] = {NORM("norm", "output_norm", HIDDEN)},
    [LW_ROLE_INPUT_TABLE] = {MATRIX("embed_tokens_per_layer", "per_layer_token_embd", VOCAB, LAYER_INPUTS),
                             LW_LAYER_INPUTS},
    [LW_ROLE_INPUT_PROJECTION] = {MATRIX("per_layer_model_projection", "per_layer_model_proj", LAYER_INPUTS,
                                         HIDDEN),
                                  LW_LAYER_INPUTS},
    [LW_ROLE_INPUT_NORM] = {NORM("per_layer_projection_norm", "per_layer_proj_norm", LAYER_INPUT),
                            LW_LAYER_INPUTS},
    [LW_ROLE_HEAD] = {MATRIX("lm_head", "output", VOCAB, HIDDEN)},
};

const lw_role_traits *lw_role_traits_of(lw_role role)
{
    return &roles[role];
}

bool lw_has_role(const lw_config *config, lw_role role, size_t layer)
{
    const lw_role_traits *traits = &roles[role];
    bool suits = traits->mixer == LW_MIXER_ANY ||
                 (traits->mixer == LW_MIXER_DELTA) == (config->layer_kinds[layer] == LW_LAYER_DELTA);
    suits = suits && (traits->mixer != LW_MIXER_OWN_KEYS || layer < lw_layers_with_state(config));
    return suits && (config->extras & traits->extra) == traits->extra;
}

/* Roles that lie one after another in a tensor. */
typedef struct fusion {
    lw_fusion flag;
    lw_role first;
    lw_role last;
    const char *names[LW_SOURCES];
} fusion;

static const fusion *fusion_of(const lw_config *config, lw_role role)
{
    static const fusion fusions[] = {
        {LW_FUSED_PROJECTIONS,
         LW_ROLE_QUERY,
         LW_ROLE_VALUE,
         {"self_attn.qkv_proj.weight", "attn_qkv.weight"}},
        {LW_FUSED_PROJECTIONS, LW_ROLE_GATE, LW_ROLE_UP, {"mlp.gate_up_proj.weight", "ffn_up.weight"}},
        {LW_FUSED_DELTA_INPUTS, LW_ROLE_DELTA_INPUT, LW_ROLE_DELTA_GATE, {NULL, "attn_qkv_gate.weight"}},
        {LW_FUSED_DELTA_RATES, LW_ROLE_DELTA_BETA, LW_ROLE_DELTA_ALPHA, {NULL, "ssm_beta_alpha.weight"}},
    };
    for (size_t i = 0; i < LW_COUNT(fusions); i++) {
        if (config->fusions & fusions[i].flag && role >= fusions[i].first && role <= fusions[i].last) {
            return &fusions[i];
        }
    }
    return NULL;
}

lw_role_place lw_role_place_in(const lw_config *config, lw_role role, size_t layer)
{
    if (config->extras & LW_OUTPUT_GATE && (role == LW_ROLE_QUERY || role == LW_ROLE_OUTPUT_GATE)) {
        return (lw_role_place){role == LW_ROLE_QUERY ? 0 : config->head_size,
                               2 * lw_axis_length(config, LW_AXIS_QUERIES, layer), 2 * config->head_size};
    }
    const fusion *fused = fusion_of(config, role);
    lw_role_place place = {0};
    for (lw_role part = fused ? fused->first : role; part <= (fused ? fused->last : role); part++) {
        place.first_row = part == role ? place.tensor_rows : place.first_row;
        place.tensor_rows += lw_axis_length(config, roles[part].rows, layer);
    }
    return place;
}

const char *lw_role_name(const lw_config *config, lw_role role, size_t layer, lw_source source)
{
    if (role == LW_ROLE_VALUE && config->keys_are_values && config->layer_kinds[layer] == LW_LAYER_FULL) {
        return roles[LW_ROLE_KEY].names[source];
    }
    const fusion *fused = fusion_of(config, role);
    if (fused) {
        return fused->names[source];
    }
    /* transformers gives this norm's usual name to the one after attention, where there is one. */
    if (role == LW_ROLE_FEED_FORWARD_NORM && source == LW_SOURCE_FOLDER && config->extras & LW_POST_NORMS) {
        return "pre_feedforward_layernorm.weight";
    }
    if (role == LW_ROLE_FEED_FORWARD_NORM && source == LW_SOURCE_GGUF && config->extras & LW_OUTPUT_GATE) {
        return "post_attention_norm.weight";
    }
    return roles[role].names[source];
}

size_t lw_axis_length(const lw_config *config, lw_axis axis, size_t layer)
{
    lw_layer own = lw_describe_layer(config, layer);
    const size_t lengths[LW_AXES] = {
        [LW_AXIS_ONE] = 1,
        [LW_AXIS_HEAD] = own.head_size,
        [LW_AXIS_HIDDEN] = config->hidden,
        [LW_AXIS_QUERIES] = config->heads * own.head_size,
        [LW_AXIS_KEYS] = own.kv_heads * own.head_size,
        [LW_AXIS_FEED_FORWARD] = own.feed_forward,
        [LW_AXIS_VOCAB] = config->vocab,
        [LW_AXIS_DELTA_CHANNELS] = lw_delta_channels(&config->delta),
        [LW_AXIS_DELTA_HEADS] = config->delta.value_heads,
        [LW_AXIS_DELTA_HEAD] = config->delta.value_size,
        [LW_AXIS_DELTA_VALUES] = (size_t)config->delta.value_heads * config->delta.value_size,
        [LW_AXIS_TAPS] = config->delta.taps,
        [LW_AXIS_LAYER_INPUT] = config->layer_input_size,
        [LW_AXIS_LAYER_INPUTS] = config->layers * config->layer_input_size,
    };
    return lengths[axis];
}
