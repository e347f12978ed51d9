#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "support/tiny_model.h"
#include "support/unit.h"

static lw_config config;

static lw_status open_path(const char *path)
{
    lw_checkpoint *checkpoint = NULL;
    lw_status status = lw_checkpoint_open(&checkpoint, path, true);
    if (status == LW_OK) {
        config = *lw_checkpoint_config(checkpoint);
    }
    lw_checkpoint_close(checkpoint);
    return status;
}

/* A config.json that is only the family and `keys`, in which ' stands for ". */
static lw_status open_json(void **folder, const char *keys)
{
    char text[512];
    (void)snprintf(text, sizeof text, "{'model_type': 'llama'%s%s}", keys[0] ? ", " : "", keys);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    test_write_text(*folder, "config.json", text);
    return open_path(*folder);
}

/* The tiny model, with the keys that `made` has already in place of its own. */
static lw_status open_gguf(void **folder, test_gguf *made)
{
    tiny_model model = tiny_model_default();
    tiny_model_add_to_gguf(made, &model);
    test_path path = test_gguf_write(made, *folder, "a.gguf");
    return open_path(path.text);
}

static void assert_config(const lw_config *wanted)
{
    assert_string_equal(config.family, wanted->family);
    assert_int_equal(config.layers, wanted->layers);
    assert_int_equal(config.hidden, wanted->hidden);
    assert_int_equal(config.feed_forward, wanted->feed_forward);
    assert_int_equal(config.heads, wanted->heads);
    assert_int_equal(config.kv_heads, wanted->kv_heads);
    assert_int_equal(config.head_size, wanted->head_size);
    assert_int_equal(config.vocab, wanted->vocab);
    assert_int_equal(config.trained_length, wanted->trained_length);
    assert_true(config.norm_epsilon == wanted->norm_epsilon);
    assert_true(config.rope_base == wanted->rope_base);
    assert_int_equal(config.gelu, wanted->gelu);
    assert_int_equal(config.tied, wanted->tied);
}

static void both_kinds_of_file_give_the_same_config(void **folder)
{
    for (int tied = 0; tied <= 1; tied++) {
        tiny_model model = tiny_model_default();
        model.config.layers = 3;
        model.config.rope_base = 500000;
        model.config.tied = tied;
        tiny_model_write(&model, *folder);
        assert_ok(open_path(*folder));
        assert_config(&model.config);

        test_path path = tiny_model_write_gguf(&model, *folder, "a.gguf");
        assert_ok(open_path(path.text));
        assert_config(&model.config);
    }
}

static void omitted_keys_take_the_defaults_of_transformers(void **folder)
{
    assert_ok(open_json(folder, ""));
    assert_config(
        &(lw_config){"llama", 32, 4096, 11008, 32, 32, 128, 32000, 2048, 1e-6F, 1e4, .tied = false});

    assert_ok(open_json(folder, "'hidden_size': 576, 'num_attention_heads': 9, 'head_dim': null"));
    assert_true(config.head_size == 64 && config.kv_heads == 9);
    assert_ok(open_json(folder, "'hidden_act': 'gelu_pytorch_tanh'"));
    assert_true(config.gelu);
}

static void rope_as_transformers_4_and_5_write_it(void **folder)
{
    static const char *const cases[] = {
        "'rope_theta': 130000, 'rope_scaling': null",
        "'rope_theta': 130000.0, 'rope_scaling': {'rope_type': 'default'}",
        "'rope_parameters': {'rope_theta': 130000, 'rope_type': 'default'}",
        "'rope_parameters': {'rope_theta': 130000, 'partial_rotary_factor': 1.0}, 'rope_theta': 10000",
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        assert_ok(open_json(folder, cases[i]));
        assert_true(config.rope_base == 130000);
    }
}

static void settings_that_change_nothing_pass(void **folder)
{
    assert_ok(open_json(folder, "'attention_bias': false, 'quantization_config': null, 'pretraining_tp': 2, "
                                "'architectures': ['LLaMAForCausalLM'], 'sliding_window': 2048"));
    assert_ok(open_json(folder, "'sliding_window': 512, 'use_sliding_window': false"));

    test_gguf made = {0};
    test_gguf_uint(&made, "split.count", 1);
    test_gguf_uint(&made, "llama.expert_count", 0);
    test_gguf_string(&made, "general.type", "model");
    test_gguf_string(&made, "llama.rope.scaling.type", "none");
    test_gguf_float(&made, "llama.rope.scaling.factor", 4);
    assert_ok(open_gguf(folder, &made));
}

static void unsupported_json_is_refused_by_name(void **folder)
{
    static const char *const cases[][2] = {
        {"'model_type': 'mamba'", "config.json: the architecture \"mamba\""},
        {"'architectures': ['LlamaForSequenceClassification']", "LlamaForSequenceClassification"},
        {"'model_type': 'mixtral', 'num_local_experts': 8", "mixture of experts"},
        {"'rope_scaling': {'type': 'linear', 'factor': 2}", "RoPE scaling of type \"linear\""},
        {"'rope_scaling': {'rope_type': 'llama3', 'factor': 8}", "\"llama3\""},
        {"'rope_parameters': {'rope_type': 'yarn', 'rope_theta': 1e4}", "\"yarn\""},
        {"'rope_scaling': {'factor': 2}", "rope_scaling.factor"},
        {"'rope_parameters': {'full_attention': {'rope_theta': 1e6}}", "rope_parameters.full_attention"},
        {"'partial_rotary_factor': 0.5", "partial RoPE"},
        {"'rope_parameters': {'rope_type': 'default', 'partial_rotary_factor': 0.5}", "partial RoPE"},
        {"'attention_bias': true", "biases is not supported (attention_bias)"},
        {"'mlp_bias': true", "mlp_bias"},
        {"'quantization_config': {'quant_method': 'awq'}", "quantization_config"},
        {"'hidden_act': 'gelu'", "the activation \"gelu\""},
        {"'sliding_window': 512", "sliding-window"},
        {"'head_dim': 33", "head size is 33"},
        {"'num_attention_heads': 8", "head size is 512"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        assert_fails(open_json(folder, cases[i][0]), LW_ERROR_UNSUPPORTED, cases[i][1]);
    }
}

static void senseless_json_is_refused(void **folder)
{
    static const char *const cases[][2] = {
        {"'model_type': null", "\"model_type\" is missing"},
        {"'num_attention_heads': 0", "\"num_attention_heads\" is 0"},
        {"'num_hidden_layers': -1", "\"num_hidden_layers\" is -1"},
        {"'vocab_size': 4294967297", "\"vocab_size\" is 4294967297"},
        {"'hidden_size': '64'", "\"hidden_size\" must be an integer"},
        {"'num_key_value_heads': 5", "cannot share 5"},
        {"'rms_norm_eps': -1e-5", "rms_norm_eps"},
        {"'rope_theta': 0", "rope_theta"},
        {"'rope_scaling': 2", "\"rope_scaling\" must be an object"},
        {"'tie_word_embeddings': 'yes'", "true or false"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        assert_fails(open_json(folder, cases[i][0]), LW_ERROR_FORMAT, cases[i][1]);
    }
}

static void unsupported_gguf_is_refused_by_name(void **folder)
{
    static const struct {
        const char *key;
        const char *text;
        uint32_t number;
        const char *words;
    } cases[] = {
        {"general.architecture", "mamba", 0, "a.gguf: the architecture \"mamba\""},
        {"general.type", "adapter", 0, "\"adapter\""},
        {"llama.expert_count", NULL, 8, "mixture of experts"},
        {"llama.rope.scaling.type", "yarn", 0, "RoPE scaling of type \"yarn\""},
        {"llama.rope.scaling.factor", NULL, 4, "RoPE scaling"},
        {"llama.rope.scale_linear", NULL, 4, "RoPE scaling"},
        {"llama.rope.scaling.attn_factor", NULL, 2, "RoPE scaling"},
        {"llama.rope.dimension_count", NULL, 16, "partial RoPE"},
        {"llama.attention.value_length", NULL, 16, "value_length"},
        {"llama.attention.sliding_window", NULL, 512, "sliding-window"},
        {"llama.attention.max_alibi_bias", NULL, 8, "ALiBi"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_gguf made = {0};
        if (cases[i].text) {
            test_gguf_string(&made, cases[i].key, cases[i].text);
        } else {
            test_gguf_uint(&made, cases[i].key, cases[i].number);
        }
        assert_fails(open_gguf(folder, &made), LW_ERROR_UNSUPPORTED, cases[i].words);
    }
}

static void senseless_gguf_is_refused(void **folder)
{
    test_gguf made = {0};
    test_gguf_uint(&made, "llama.attention.head_count", 0);
    assert_fails(open_gguf(folder, &made), LW_ERROR_FORMAT, "\"llama.attention.head_count\" is 0");
    test_gguf_float(&made, "llama.rope.freq_base", NAN);
    assert_fails(open_gguf(folder, &made), LW_ERROR_FORMAT, "llama.rope.freq_base");
    test_gguf_float(&made, "llama.attention.layer_norm_rms_epsilon", NAN);
    assert_fails(open_gguf(folder, &made), LW_ERROR_FORMAT, "layer_norm_rms_epsilon");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(both_kinds_of_file_give_the_same_config),
        test_in_folder(omitted_keys_take_the_defaults_of_transformers),
        test_in_folder(rope_as_transformers_4_and_5_write_it),
        test_in_folder(settings_that_change_nothing_pass),
        test_in_folder(unsupported_json_is_refused_by_name),
        test_in_folder(senseless_json_is_refused),
        test_in_folder(unsupported_gguf_is_refused_by_name),
        test_in_folder(senseless_gguf_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
