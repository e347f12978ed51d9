#include "support/tiny_model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "support/tiny_tokenizer.h"
#include "support/unit.h"

enum {
    NAME_BYTES = 128,
    BIASES = LW_QKV_BIASES | LW_OUTPUT_BIAS | LW_FEED_FORWARD_BIASES,
    FULL_EVERY = 2
};

/* Names and shapes are stated here a second time, so that a mistake in the loader's own tables shows. */
static const struct {
    const char *name;
    const char *gguf_name;
    double gain; /* the standard deviation of an output, for inputs of size 1; 0 for a norm or bias */
    unsigned extra;
} parts[LW_ROLES] = {
    [LW_ROLE_ATTENTION_NORM] = {"input_layernorm", "attn_norm", 0, 0},
    [LW_ROLE_QUERY] = {"self_attn.q_proj", "attn_q", 1.7, 0},
    [LW_ROLE_KEY] = {"self_attn.k_proj", "attn_k", 1.7, 0},
    [LW_ROLE_VALUE] = {"self_attn.v_proj", "attn_v", 1, 0},
    [LW_ROLE_OUTPUT] = {"self_attn.o_proj", "attn_output", 1, 0},
    [LW_ROLE_FEED_FORWARD_NORM] = {"post_attention_layernorm", "ffn_norm", 0, 0},
    [LW_ROLE_GATE] = {"mlp.gate_proj", "ffn_gate", 1, 0},
    [LW_ROLE_UP] = {"mlp.up_proj", "ffn_up", 1, 0},
    [LW_ROLE_DOWN] = {"mlp.down_proj", "ffn_down", 1, 0},
    [LW_ROLE_QUERY_BIAS] = {"self_attn.q_proj", "attn_q", 0, LW_QKV_BIASES},
    [LW_ROLE_KEY_BIAS] = {"self_attn.k_proj", "attn_k", 0, LW_QKV_BIASES},
    [LW_ROLE_VALUE_BIAS] = {"self_attn.v_proj", "attn_v", 0, LW_QKV_BIASES},
    [LW_ROLE_OUTPUT_BIAS] = {"self_attn.o_proj", "attn_output", 0, LW_OUTPUT_BIAS},
    [LW_ROLE_GATE_BIAS] = {"mlp.gate_proj", "ffn_gate", 0, LW_FEED_FORWARD_BIASES},
    [LW_ROLE_UP_BIAS] = {"mlp.up_proj", "ffn_up", 0, LW_FEED_FORWARD_BIASES},
    [LW_ROLE_DOWN_BIAS] = {"mlp.down_proj", "ffn_down", 0, LW_FEED_FORWARD_BIASES},
    [LW_ROLE_QUERY_NORM] = {"self_attn.q_norm", "attn_q_norm", 0, LW_HEAD_NORMS},
    [LW_ROLE_KEY_NORM] = {"self_attn.k_norm", "attn_k_norm", 0, LW_HEAD_NORMS},
    [LW_ROLE_OUTPUT_NORM] = {"post_attention_layernorm", "post_attention_norm", 0, LW_POST_NORMS},
    [LW_ROLE_DOWN_NORM] = {"post_feedforward_layernorm", "post_ffw_norm", 0, LW_POST_NORMS},
    [LW_ROLE_EMBEDDING] = {"model.embed_tokens", "token_embd", 2, 0},
    [LW_ROLE_FINAL_NORM] = {"model.norm", "output_norm", 0, 0},
    [LW_ROLE_HEAD] = {"lm_head", "output", 2, 0},
};

tiny_model tiny_model_default(void)
{
    lw_config config = {
        .family = "llama",
        .layers = 2,
        .hidden = 64,
        .feed_forward = 160,
        .heads = 4,
        .kv_heads = 2,
        .head_size = 32,
        .vocab = 288,
        .trained_length = 8192,
        .norm_epsilon = 1e-5F,
    };
    return (tiny_model){.config = config, .rope_base = 10000, .type = LW_F32, .shards = 1, .seed = 1};
}

tiny_model tiny_model_with_biases(void)
{
    tiny_model model = tiny_model_default();
    model.config.extras = BIASES;
    return model;
}

tiny_model tiny_model_gemma3(void)
{
    tiny_model model = tiny_model_default();
    model.config.family = "gemma3";
    model.config.extras = LW_HEAD_NORMS | LW_POST_NORMS;
    model.config.gelu = true;
    model.config.sliding_window = 40;
    return model;
}

static bool is_gemma(const tiny_model *model)
{
    return strcmp(model->config.family, "gemma3") == 0;
}

static bool is_bias(lw_role role)
{
    return (parts[role].extra & BIASES) != 0;
}

static uint32_t to_stored(float value, lw_type type)
{
    if (type == LW_F32) {
        return lw_float_bits(value);
    }
    return type == LW_F16 ? lw_float_to_f16(value) : lw_float_to_bf16(value);
}

static float from_stored(uint32_t bits, lw_type type)
{
    if (type == LW_F32) {
        return lw_bits_float(bits);
    }
    return type == LW_F16 ? lw_f16_to_float((lw_f16)bits) : lw_bf16_to_float((uint16_t)bits);
}

tiny_tensor tiny_model_tensor(const tiny_model *model, lw_role role, size_t layer)
{
    const lw_config *c = &model->config;
    size_t queries = c->heads * c->head_size;
    size_t keys = c->kv_heads * c->head_size;
    const size_t shapes[LW_ROLES][2] = {
        [LW_ROLE_ATTENTION_NORM] = {1, c->hidden},
        [LW_ROLE_QUERY] = {queries, c->hidden},
        [LW_ROLE_KEY] = {keys, c->hidden},
        [LW_ROLE_VALUE] = {keys, c->hidden},
        [LW_ROLE_OUTPUT] = {c->hidden, queries},
        [LW_ROLE_FEED_FORWARD_NORM] = {1, c->hidden},
        [LW_ROLE_GATE] = {c->feed_forward, c->hidden},
        [LW_ROLE_UP] = {c->feed_forward, c->hidden},
        [LW_ROLE_DOWN] = {c->hidden, c->feed_forward},
        [LW_ROLE_QUERY_BIAS] = {1, queries},
        [LW_ROLE_KEY_BIAS] = {1, keys},
        [LW_ROLE_VALUE_BIAS] = {1, keys},
        [LW_ROLE_OUTPUT_BIAS] = {1, c->hidden},
        [LW_ROLE_GATE_BIAS] = {1, c->feed_forward},
        [LW_ROLE_UP_BIAS] = {1, c->feed_forward},
        [LW_ROLE_DOWN_BIAS] = {1, c->hidden},
        [LW_ROLE_QUERY_NORM] = {1, c->head_size},
        [LW_ROLE_KEY_NORM] = {1, c->head_size},
        [LW_ROLE_OUTPUT_NORM] = {1, c->hidden},
        [LW_ROLE_DOWN_NORM] = {1, c->hidden},
        [LW_ROLE_EMBEDDING] = {c->vocab, c->hidden},
        [LW_ROLE_FINAL_NORM] = {1, c->hidden},
        [LW_ROLE_HEAD] = {c->vocab, c->hidden},
    };
    if (role == LW_ROLE_HEAD && c->tied) {
        role = LW_ROLE_EMBEDDING;
    }
    tiny_tensor tensor = {shapes[role][0], shapes[role][1], NULL};
    tensor.values = lw_alloc(tensor.rows * tensor.columns, sizeof(float));
    assert_non_null(tensor.values);

    uint64_t random = model->seed;
    /* Only the roles that it can have are counted, so that new ones leave the stored samples' weights alone.
     */
    size_t place = 0;
    size_t places = 0;
    for (lw_role other = 0; other < LW_ROLES; other++) {
        place += parts[other].name && other < role;
        places += parts[other].name != NULL;
    }
    random = lw_random_next(&random) + (role < LW_LAYER_ROLES ? layer : 0) * places + place;
    double reach = parts[role].gain * sqrt(3.0 / (double)tensor.columns);
    double least = is_bias(role) || is_gemma(model) ? -0.5 : 0.5; /* of a norm or bias */
    for (size_t i = 0; i < tensor.rows * tensor.columns; i++) {
        double unit = lw_random_unit(&random);
        float value = (float)(reach > 0 ? (2 * unit - 1) * reach : least + unit);
        tensor.values[i] = from_stored(to_stored(value, model->type), model->type);
    }
    return tensor;
}

/* A tensor's place in a file. */
typedef struct slot {
    char name[NAME_BYTES];
    lw_role role;
    size_t layer;
} slot;

static slot make_slot(const tiny_model *model, lw_role role, size_t layer, bool gguf)
{
    slot made = {.role = role, .layer = layer};
    const char *part = gguf ? parts[role].gguf_name : parts[role].name;
    if (role == LW_ROLE_FEED_FORWARD_NORM && !gguf && is_gemma(model)) {
        part = "pre_feedforward_layernorm";
    }
    if (role < LW_LAYER_ROLES) {
        (void)snprintf(made.name, NAME_BYTES, "%s.%zu.%s.%s", gguf ? "blk" : "model.layers", layer, part,
                       is_bias(role) ? "bias" : "weight");
    } else {
        (void)snprintf(made.name, NAME_BYTES, "%s.weight", part);
    }
    return made;
}

/* To be released with free(). */
static slot *list_slots(size_t *count, const tiny_model *model, bool gguf)
{
    slot *slots = lw_alloc(model->config.layers * LW_LAYER_ROLES + LW_ROLES, sizeof *slots);
    assert_non_null(slots);
    *count = 0;
    for (int role = 0; role < (model->config.tied ? LW_ROLE_HEAD : LW_ROLES); role++) {
        if (!parts[role].name || parts[role].extra & ~model->config.extras) {
            continue;
        }
        for (size_t layer = 0; layer < (role < LW_LAYER_ROLES ? model->config.layers : 1); layer++) {
            slots[*count] = make_slot(model, (lw_role)role, layer, gguf);
            *count += !model->omit || strcmp(slots[*count].name, model->omit) != 0;
        }
    }
    if (model->extra) {
        slots[*count] = (slot){.role = LW_ROLE_EMBEDDING};
        (void)snprintf(slots[(*count)++].name, NAME_BYTES, "%s", model->extra);
    }
    return slots;
}

/* With a head size other than 0, rows i and i + head_size / 2 of each head become rows 2i and 2i + 1. */
static void put_rows(test_bytes *bytes, const tiny_tensor *tensor, lw_type type, size_t head_size)
{
    size_t width = lw_traits(type).block_bytes;
    size_t at = bytes->length;
    test_put(bytes, NULL, tensor->rows * tensor->columns * width);
    for (size_t row = 0; row < tensor->rows; row++) {
        size_t within = head_size > 0 ? row % head_size : 0;
        size_t source = row - within + within / 2 + within % 2 * head_size / 2;
        for (size_t column = 0; column < tensor->columns; column++) {
            uint32_t bits = to_stored(tensor->values[source * tensor->columns + column], type);
            for (size_t i = 0; i < width; i++) {
                bytes->data[at++] = (uint8_t)(bits >> (8 * i));
            }
        }
    }
}

static json_t *put_safetensor(test_bytes *data, const tiny_model *model, const slot *place)
{
    static const char *const dtypes[] = {[LW_F32] = "F32", [LW_F16] = "F16", [LW_BF16] = "BF16"};
    tiny_tensor tensor = tiny_model_tensor(model, place->role, place->layer);
    json_int_t begin = (json_int_t)data->length;
    put_rows(data, &tensor, model->type, 0);
    free(tensor.values);

    json_t *shape = parts[place->role].gain > 0 ? json_pack("[i, i]", (int)tensor.rows, (int)tensor.columns)
                                                : json_pack("[i]", (int)tensor.columns);
    return json_pack("{s:s, s:o, s:[I, I]}", "dtype", dtypes[model->type], "shape", shape, "data_offsets",
                     begin, (json_int_t)data->length);
}

/* Tensors are dealt to the shards in turn. Notes their places in `map`. */
static void write_shard(json_t *map, const tiny_model *model, const char *folder, size_t shard)
{
    char name[NAME_BYTES] = "model.safetensors";
    if (model->shards > 1) {
        (void)snprintf(name, sizeof name, "model-%05zu-of-%05zu.safetensors", shard + 1, model->shards);
    }
    size_t count = 0;
    slot *slots = list_slots(&count, model, false);
    json_t *header = json_pack("{s:{s:s}}", "__metadata__", "format", "pt");
    test_bytes data = {0};
    for (size_t i = shard; i < count; i += model->shards) {
        json_object_set_new(header, slots[i].name, put_safetensor(&data, model, &slots[i]));
        json_object_set_new(map, slots[i].name, json_string(name));
    }
    char *text = json_dumps(header, JSON_COMPACT);
    test_write_safetensors(folder, name, text, data.data, data.length);

    free(text);
    free(data.data);
    json_decref(header);
    free(slots);
}

json_t *tiny_model_config_json(const tiny_model *model)
{
    const lw_config *c = &model->config;
    json_t *json = json_pack("{s:s, s:[s]}", "model_type", is_gemma(model) ? "gemma3_text" : "llama",
                             "architectures", is_gemma(model) ? "Gemma3ForCausalLM" : "LlamaForCausalLM");
    json_object_set_new(json, "num_hidden_layers", json_integer((json_int_t)c->layers));
    json_object_set_new(json, "hidden_size", json_integer((json_int_t)c->hidden));
    json_object_set_new(json, "intermediate_size", json_integer((json_int_t)c->feed_forward));
    json_object_set_new(json, "num_attention_heads", json_integer((json_int_t)c->heads));
    json_object_set_new(json, "num_key_value_heads", json_integer((json_int_t)c->kv_heads));
    json_object_set_new(json, "head_dim", json_integer((json_int_t)c->head_size));
    json_object_set_new(json, "vocab_size", json_integer((json_int_t)c->vocab));
    json_object_set_new(json, "max_position_embeddings", json_integer((json_int_t)c->trained_length));
    json_object_set_new(json, "rms_norm_eps", json_real(c->norm_epsilon));
    json_object_set_new(json, "rope_theta", json_real(model->rope_base));
    json_object_set_new(json, "hidden_act", json_string(c->gelu ? "gelu_pytorch_tanh" : "silu"));
    json_object_set_new(json, "tie_word_embeddings", json_boolean(c->tied));
    json_object_set_new(json, "eos_token_id", json_integer(TINY_IM_END));
    json_object_set_new(json, "attention_bias", json_boolean(c->extras & LW_QKV_BIASES));
    json_object_set_new(json, "mlp_bias", json_boolean(c->extras & LW_FEED_FORWARD_BIASES));
    if (is_gemma(model)) {
        json_object_set_new(json, "query_pre_attn_scalar", json_integer((json_int_t)c->head_size));
        json_object_set_new(json, "sliding_window", json_integer((json_int_t)c->sliding_window));
        json_object_set_new(json, "sliding_window_pattern", json_integer(FULL_EVERY));
    }
    return json;
}

void tiny_model_write(const tiny_model *model, const char *folder)
{
    assert_false(lw_is_quantised(model->type));
    assert_true(model->shards > 0);
    test_write_json(folder, "config.json", tiny_model_config_json(model));
    tiny_tokenizer_write(folder);

    json_t *map = json_object();
    for (size_t shard = 0; shard < model->shards; shard++) {
        write_shard(map, model, folder, shard);
    }
    if (model->shards > 1) {
        test_write_json(folder, "model.safetensors.index.json",
                        json_pack("{s:{}, s:O}", "metadata", "weight_map", map));
    }
    json_decref(map);
}

static void add_gguf_tensor(test_gguf *gguf, const tiny_model *model, const slot *place)
{
    static const uint32_t types[] = {[LW_F32] = GGML_F32, [LW_F16] = GGML_F16, [LW_BF16] = GGML_BF16};
    bool matrix = parts[place->role].gain > 0;
    lw_role role = place->role;
    bool rotated = role == LW_ROLE_QUERY || role == LW_ROLE_KEY || role == LW_ROLE_QUERY_BIAS ||
                   role == LW_ROLE_KEY_BIAS;
    lw_type type = matrix ? model->type : LW_F32;

    tiny_tensor tensor = tiny_model_tensor(model, role, place->layer);
    for (size_t i = 0; is_gemma(model) && !matrix && !is_bias(role) && i < tensor.columns; i++) {
        tensor.values[i] += 1;
    }
    test_bytes data = {0};
    put_rows(&data, matrix ? &tensor : &(tiny_tensor){tensor.columns, 1, tensor.values}, type,
             rotated && !is_gemma(model) ? model->config.head_size : 0);
    test_gguf_tensor(gguf, (test_tensor){place->name, types[type], matrix ? tensor.rows : 0, tensor.columns,
                                         data.data, data.length});
    free(data.data);
    free(tensor.values);
}

typedef struct gguf_key {
    char text[NAME_BYTES];
} gguf_key;

static gguf_key key_of(const lw_config *config, const char *name)
{
    gguf_key key;
    (void)snprintf(key.text, sizeof key.text, "%s.%s", config->family, name);
    return key;
}

void tiny_model_add_to_gguf(test_gguf *gguf, const tiny_model *model)
{
    const lw_config *c = &model->config;
    assert_false(lw_is_quantised(model->type) || c->gelu != is_gemma(model));
    test_gguf_string(gguf, "general.architecture", c->family);
    const struct {
        const char *key;
        size_t value;
    } counts[] = {
        {"block_count", c->layers},
        {"embedding_length", c->hidden},
        {"feed_forward_length", c->feed_forward},
        {"attention.head_count", c->heads},
        {"attention.head_count_kv", c->kv_heads},
        {"attention.key_length", c->head_size},
        {"attention.value_length", c->head_size},
        {"attention.sliding_window", c->sliding_window},
        {"attention.sliding_window_pattern", is_gemma(model) ? FULL_EVERY : 0},
        {"rope.dimension_count", c->head_size},
        {"context_length", c->trained_length},
    };
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        if (counts[i].value > 0) {
            test_gguf_uint(gguf, key_of(c, counts[i].key).text, (uint32_t)counts[i].value);
        }
    }
    test_gguf_float(gguf, key_of(c, "attention.layer_norm_rms_epsilon").text, c->norm_epsilon);
    test_gguf_float(gguf, key_of(c, "rope.freq_base").text, (float)model->rope_base);
    tiny_tokenizer_add_to_gguf(gguf);

    size_t count = 0;
    slot *slots = list_slots(&count, model, true);
    for (size_t i = 0; i < count; i++) {
        add_gguf_tensor(gguf, model, &slots[i]);
    }
    free(slots);
}

test_path tiny_model_write_gguf(const tiny_model *model, const char *folder, const char *name)
{
    test_gguf gguf = {0};
    tiny_model_add_to_gguf(&gguf, model);
    return test_gguf_write(&gguf, folder, name);
}
