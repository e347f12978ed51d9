#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "support/tiny_model.h"
#include "support/unit.h"

#define GEMMA3 "'model_type': 'gemma3_text', "

static lw_config config;

static lw_status open_path(const char *path)
{
    lw_model_files *files = NULL;
    lw_status status = lw_model_files_open(&files, path, true);
    if (status == LW_OK) {
        config = *lw_model_files_config(files);
    }
    lw_model_files_close(files);
    return status;
}

/* A config.json that is only `keys`, in which ' stands for ". It is LLaMA's unless they say otherwise. */
static lw_status open_json(void **folder, const char *keys)
{
    char text[1024];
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
    assert_int_equal(config.extras, wanted->extras);
    assert_int_equal(config.sliding_window, wanted->sliding_window);
    assert_int_equal(config.gelu, wanted->gelu);
    assert_int_equal(config.tied, wanted->tied);
}

static void assert_plain_rope(lw_layer_kind kind, double base, double factor)
{
    for (size_t i = 0; i < config.head_size / 2; i++) {
        double wanted = pow(base, -2.0 * (double)i / (double)config.head_size) / factor;
        assert_true(fabsl(config.attention[kind].frequencies[i] / wanted - 1) < 1e-12);
    }
}

static void both_kinds_of_file_give_the_same_config(void **folder)
{
    const tiny_model models[] = {tiny_model_default(), tiny_model_with_biases(), tiny_model_gemma3()};
    for (size_t i = 0; i < 2 * LW_COUNT(models); i++) {
        tiny_model model = models[i / 2];
        model.config.layers = 3;
        model.config.tied = i % 2;
        model.rope_base = 500000;
        tiny_model_write(&model, *folder);
        test_path path = tiny_model_write_gguf(&model, *folder, "a.gguf");
        for (int gguf = 0; gguf <= 1; gguf++) {
            assert_ok(open_path(gguf ? path.text : *folder));
            assert_config(&model.config);
            assert_plain_rope(LW_LAYER_FULL, 500000, 1);
        }
    }
}

static void omitted_keys_take_the_defaults_of_transformers(void **folder)
{
    assert_ok(open_json(folder, ""));
    assert_config(&(lw_config){"llama", 32, 4096, 11008, 32, 32, 128, 32000, 2048, 1e-6F, .tied = false});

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
        assert_plain_rope(LW_LAYER_FULL, 130000, 1);
    }
}

static void gemma3_scales_only_its_full_layers(void **folder)
{
    static const char *const cases[] = {
        GEMMA3 "'rope_theta': 1e6, 'rope_local_base_freq': 1e4, 'rope_scaling': {'rope_type': 'linear', "
               "'factor': 8}",
        GEMMA3
        "'rope_parameters': {'full_attention': {'rope_type': 'linear', 'factor': 8, 'rope_theta': 1e6}, "
        "'sliding_attention': {'rope_type': 'default', 'rope_theta': 1e4}}",
        /* As the 4B model is published: the rest is left to the defaults. */
        ("'model_type': 'gemma3', 'text_config': {'hidden_size': 2560, 'num_hidden_layers': 34, "
         "'rope_scaling': {'rope_type': 'linear', 'factor': 8}, 'sliding_window': 1024}"),
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        assert_ok(open_json(folder, cases[i]));
        assert_plain_rope(LW_LAYER_FULL, 1e6, 8);
        assert_plain_rope(LW_LAYER_SLIDING, 1e4, 1);
    }
    assert_config(&(lw_config){"gemma3", 34, 2560, 9216, 8, 4, 256, 262208, 131072, 1e-6F, .gelu = true,
                               .tied = true, .extras = LW_HEAD_NORMS | LW_POST_NORMS,
                               .sliding_window = 1024});
}

static void each_family_has_its_own_sliding_layers(void **folder)
{
    static const struct {
        const char *keys;
        const char *kinds; /* s for a layer that slides */
        size_t window;
    } cases[] = {
        {"'model_type': 'mistral'", "sssssss", 4096},
        {"'model_type': 'mistral', 'sliding_window': null", "-------", 0},
        {"'model_type': 'mistral', 'max_position_embeddings': 4096", "-------", 0},
        {"'model_type': 'gemma2'", "s-s-s-s", 4096},
        {GEMMA3 "'sliding_window': 512", "sssss-s", 512},
        {GEMMA3 "'sliding_window_pattern': 3", "ss-ss-s", 4096},
        {GEMMA3 "'sliding_window_pattern': 1", "-------", 0},
        /* The window hides nothing, but the layers keep their own RoPE. */
        {GEMMA3 "'max_position_embeddings': 1000", "sssss-s", 1000},
        {GEMMA3 "'num_hidden_layers': 2, 'layer_types': ['full_attention', 'sliding_attention']", "-s", 4096},
        {"'model_type': 'qwen2', 'sliding_window': 9, 'max_window_layers': 2, 'use_sliding_window': false",
         "-------", 0},
        {"'model_type': 'qwen2', 'sliding_window': 9, 'max_window_layers': 2, 'use_sliding_window': true",
         "--sssss", 9},
        {"'model_type': 'qwen3', 'use_sliding_window': true", "-------", 0},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char keys[256];
        (void)snprintf(keys, sizeof keys, "'num_hidden_layers': 7, %s", cases[i].keys);
        assert_ok(open_json(folder, keys));
        char kinds[8] = "";
        for (size_t layer = 0; layer < config.layers; layer++) {
            kinds[layer] = config.layer_kinds[layer] == LW_LAYER_SLIDING ? 's' : '-';
        }
        assert_string_equal(kinds, cases[i].kinds);
        assert_int_equal(config.sliding_window, cases[i].window);
    }
}

static void gemma_has_caps_scales_and_tanh_gelu(void **folder)
{
    assert_ok(open_json(folder, "'model_type': 'gemma', 'hidden_act': 'gelu', 'hidden_size': 1024"));
    assert_true(config.gelu && config.embedding_scale == 32 && config.score_cap == 0 &&
                config.logit_cap == 0);

    assert_ok(open_json(folder, "'model_type': 'gemma2', 'query_pre_attn_scalar': 64"));
    assert_true(config.score_cap == 50 && config.logit_cap == 30);
    assert_true(config.attention[LW_LAYER_FULL].query_scale == 0.125F);
    assert_true(config.attention[LW_LAYER_SLIDING].query_scale == 0.125F);

    assert_ok(open_json(folder, "'model_type': 'gemma2', 'attn_logit_softcapping': null"));
    assert_true(config.score_cap == 0 && config.logit_cap == 30);

    assert_ok(open_json(folder, GEMMA3 "'attn_logit_softcapping': 50, 'final_logit_softcapping': 20"));
    assert_true(config.score_cap == 0 && config.logit_cap == 20);
    assert_ok(open_json(folder, "'model_type': 'gemma3', 'text_config': {'final_logit_softcapping': 20}"));
    assert_true(config.logit_cap == 0);
}

static void gguf_knows_the_query_scale_of_gemma_27b_by_its_depth(void **folder)
{
    for (size_t layers = 61; layers <= 62; layers++) {
        tiny_model model = tiny_model_gemma3();
        model.config.layers = layers;
        model.config.hidden = 16;
        model.config.head_size = 16;
        assert_ok(open_path(tiny_model_write_gguf(&model, *folder, "a.gguf").text));
        assert_true(config.attention[LW_LAYER_FULL].query_scale == (layers == 62 ? 0.5F : 0.25F));
    }
}

static void yarn_applies_one_factor_and_extends_the_length(void **folder)
{
    assert_ok(open_json(folder, "'head_dim': 64, 'rope_scaling': {'type': 'yarn', 'factor': 4}"));
    assert_float_equal(config.attention[LW_LAYER_FULL].query_scale, 1.2964771F / 8, 1e-7F);
    assert_int_equal(config.trained_length, 4 * 2048);

    assert_ok(open_json(folder, "'head_dim': 64, 'rope_scaling': {'type': 'yarn', 'factor': 4, "
                                "'attention_factor': 2, 'original_max_position_embeddings': 256}"));
    assert_true(config.attention[LW_LAYER_FULL].query_scale == 0.5F);
    assert_int_equal(config.trained_length, 2048);
}

static void a_factor_alone_in_gguf_is_linear(void **folder)
{
    static const char *const keys[] = {"llama.rope.scaling.factor", "llama.rope.scale_linear"};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        test_gguf made = {0};
        test_gguf_float(&made, keys[i], 4);
        assert_ok(open_gguf(folder, &made));
        assert_plain_rope(LW_LAYER_FULL, 1e4, 4);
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
    assert_plain_rope(LW_LAYER_FULL, 1e4, 1);
}

static void unsupported_json_is_refused_by_name(void **folder)
{
    static const char *const cases[][2] = {
        {"'model_type': 'mamba'", "config.json: the architecture \"mamba\""},
        {"'architectures': ['LlamaForSequenceClassification']", "LlamaForSequenceClassification"},
        {"'model_type': 'mixtral', 'num_local_experts': 8", "mixture of experts"},
        {"'model_type': 'qwen3_moe', 'num_experts': 128",
         "mixture of experts is not supported (num_experts); use"},
        {"'model_type': 'granitemoe', 'num_local_experts': 32", "mixture of experts"},
        {"'model_type': 'granitemoehybrid', 'num_local_experts': 0", "\"granitemoehybrid\" is not supported"},
        {"'model_type': 'gemma3n'", "runs: llama, mistral, ministral3, mistral3, gemma, gemma2, gemma3_text"},
        {"'rope_scaling': {'type': 'dynamic', 'factor': 2}", "RoPE scaling of type \"dynamic\""},
        {"'rope_parameters': {'rope_type': 'axial'}", "(rope_parameters); use a model with plain, linear"},
        {GEMMA3 "'rope_parameters': {'sliding_attention': {'rope_type': 'new'}}", "\"new\""},
        {"'is_causal': false", "not causal is not supported (is_causal)"},
        {GEMMA3 "'use_bidirectional_attention': true", "not causal"},
        {GEMMA3 "'num_hidden_layers': 1, 'layer_types': ['chunked_attention']", "\"chunked_attention\""},
        {GEMMA3 "'hidden_activation': 'gelu'", "(hidden_activation)"},
        {"'rope_scaling': {'factor': 2}", "rope_scaling.factor"},
        {"'rope_parameters': {'full_attention': {'rope_theta': 1e6}}", "rope_parameters.full_attention"},
        {"'partial_rotary_factor': 0.5", "partial RoPE"},
        {"'rope_parameters': {'rope_type': 'default', 'partial_rotary_factor': 0.5}", "partial RoPE"},
        {"'quantization_config': {'quant_method': 'awq'}", "quantization_config"},
        {"'hidden_act': 'gelu'", "the activation \"gelu\""},
        {"'sliding_window': 512", "has no sliding_window"},
        {"'head_dim': 33", "head size is 33"},
        {"'num_attention_heads': 4", "head size is 1024"},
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
        {"'rope_scaling': {'type': 'linear'}", "factor\" is missing"},
        {"'rope_scaling': {'type': 'linear', 'factor': 0}", "\"factor\" is 0"},
        {"'rope_scaling': {'type': 'llama3', 'factor': 8}", "low_freq_factor\" is missing"},
        {"'rope_scaling': {'type': 'llama3', 'factor': 8, 'low_freq_factor': 4, 'high_freq_factor': 1}",
         "\"high_freq_factor\" is 1"},
        {"'rope_scaling': {'type': 'yarn', 'factor': 4, 'attention_factor': -1}", "attention_factor"},
        {"'rope_scaling': {'type': 'yarn', 'original_max_position_embeddings': 0}", "original_max"},
        {GEMMA3 "'layer_types': ['full_attention']", "has 1 items, but there are 26 layers"},
        {GEMMA3 "'num_hidden_layers': 1, 'layer_types': [1]", "must hold strings"},
        {GEMMA3 "'sliding_window': -1", "sliding_window"},
        {GEMMA3 "'query_pre_attn_scalar': 0", "query_pre_attn_scalar"},
        {GEMMA3 "'final_logit_softcapping': 0", "final_logit_softcapping"},
        {"'model_type': 'gemma3', 'text_config': []", "\"text_config\" must be an object"},
        {"'model_type': 'smollm3', 'no_rope_layers': [1, 0]", "0 or 1 for each of 36 layers"},
        {"'model_type': 'smollm3', 'no_rope_layer_interval': 0", "no_rope_layer_interval"},
        {"'model_type': 'granite', 'residual_multiplier': 0", "residual_multiplier"},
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
        {"general.architecture", "granitehybrid", 0, "the architecture \"granitehybrid\""},
        {"llama.attention.scale", NULL, 2, "a stated attention scale"},
        {"general.type", "adapter", 0, "\"adapter\""},
        {"llama.expert_count", NULL, 8, "mixture of experts"},
        {"llama.rope.scaling.type", "longrope", 0, "RoPE scaling of type \"longrope\""},
        {"llama.rope.scaling.attn_factor", NULL, 2, "attn_factor"},
        {"llama.rope.dimension_count", NULL, 16, "partial RoPE"},
        {"llama.attention.value_length", NULL, 16, "value_length"},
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
    test_gguf_float(&made, "llama.rope.scaling.factor", -4);
    assert_fails(open_gguf(folder, &made), LW_ERROR_FORMAT, "llama.rope.scaling.factor");
    const float zeros[16] = {0};
    test_gguf_tensor(&made, (test_tensor){"rope_freqs.weight", GGML_F32, 0, 16, zeros, sizeof zeros});
    assert_fails(open_gguf(folder, &made), LW_ERROR_FORMAT, "\"rope_freqs.weight\" is 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(both_kinds_of_file_give_the_same_config),
        test_in_folder(omitted_keys_take_the_defaults_of_transformers),
        test_in_folder(rope_as_transformers_4_and_5_write_it),
        test_in_folder(gemma3_scales_only_its_full_layers),
        test_in_folder(each_family_has_its_own_sliding_layers),
        test_in_folder(gemma_has_caps_scales_and_tanh_gelu),
        test_in_folder(gguf_knows_the_query_scale_of_gemma_27b_by_its_depth),
        test_in_folder(yarn_applies_one_factor_and_extends_the_length),
        test_in_folder(a_factor_alone_in_gguf_is_linear),
        test_in_folder(settings_that_change_nothing_pass),
        test_in_folder(unsupported_json_is_refused_by_name),
        test_in_folder(senseless_json_is_refused),
        test_in_folder(unsupported_gguf_is_refused_by_name),
        test_in_folder(senseless_gguf_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
