/* A GGUF model: its container, config, tokenizer, template and weights. The pieces are its one or two parts.
 * They are tried as they are, and then with weights after them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/gguf.h"
#include "model/role.h"
#include "small_model.h"
#include "tokenizer/load/pieces.h"
#include "use.h"

enum {
    GGML_Q4_K = 12
};

typedef struct sketch {
    lw_config config;
    uint32_t type; /* of the matrices whose rows are as long as the hidden size */
    bool byte_level;
    bool is_split;
    struct {
        const char *key;
        float value;
    } numbers[8];
} sketch;

#define SHAPE .layers = 1, .feed_forward = 2, .heads = 2, .head_size = 2, .kv_heads = 1, .vocab = 8

static const sketch sketches[] = {
    {{"llama", SHAPE, .hidden = 4, .extras = LW_OUTPUT_BIAS | LW_FEED_FORWARD_BIASES},
     GGML_F32,
     .numbers = {{"rope.freq_base", 1e4F}, {"rope.dimension_count", 2}, {"expert_count", 0}}},
    {{"llama", SHAPE, .hidden = 256, .tied = true}, GGML_Q4_K, .byte_level = true, .is_split = true},
    {{"qwen2", SHAPE, .hidden = 32, .tied = true, .extras = LW_QKV_BIASES},
     GGML_Q8_0,
     .byte_level = true,
     .numbers = {{"rope.scaling.factor", 4},
                 {"rope.scaling.original_context_length", 16},
                 {"rope.scaling.yarn_beta_slow", 1},
                 {"rope.scaling.yarn_beta_fast", 32},
                 {"rope.scaling.yarn_attn_factor", 1}}},
    {{"gemma3", SHAPE, .hidden = 4, .tied = true, .extras = LW_HEAD_NORMS | LW_POST_NORMS},
     GGML_F16,
     .numbers = {{"attention.sliding_window", 16},
                 {"attention.sliding_window_pattern", 2},
                 {"rope.freq_base_swa", 100},
                 {"attn_logit_softcapping", 50},
                 {"final_logit_softcapping", 30}}},
};

/* Valid until the next call. */
static const char *key_of(const sketch *model, const char *name)
{
    static char key[LW_MAX_NAME_BYTES];
    (void)snprintf(key, sizeof key, "%s.%s", model->config.family, name);
    return key;
}

static void add_config(test_gguf *gguf, const sketch *model)
{
    const lw_config *config = &model->config;
    test_gguf_string(gguf, "general.architecture", config->family);
    test_gguf_uint(gguf, "general.alignment", 32);
    test_gguf_uint(gguf, key_of(model, "block_count"), (uint32_t)config->layers);
    test_gguf_uint(gguf, key_of(model, "embedding_length"), (uint32_t)config->hidden);
    test_gguf_uint(gguf, key_of(model, "feed_forward_length"), (uint32_t)config->feed_forward);
    test_gguf_uint(gguf, key_of(model, "attention.head_count"), (uint32_t)config->heads);
    test_gguf_uint(gguf, key_of(model, "attention.head_count_kv"), (uint32_t)config->kv_heads);
    test_gguf_uint(gguf, key_of(model, "attention.key_length"), (uint32_t)config->head_size);
    test_gguf_uint(gguf, key_of(model, "context_length"), 64);
    test_gguf_float(gguf, key_of(model, "attention.layer_norm_rms_epsilon"), 1e-5F);
    test_gguf_string(gguf, key_of(model, "rope.scaling.type"), model->byte_level ? "yarn" : "linear");
    for (size_t i = 0; model->numbers[i].key; i++) {
        test_gguf_float(gguf, key_of(model, model->numbers[i].key), model->numbers[i].value);
    }
    test_gguf_array(gguf, "nested", GGUF_ARRAY, 1);
    test_put_uint(&gguf->metadata, GGUF_U8, 4);
    test_put_string(&gguf->metadata, "ab");
}

static void add_tokenizer(test_gguf *gguf, bool byte_level)
{
    const char *const texts[] = {"<s>",    "</s>", "a", "b", "ab", byte_level ? "\u0120" : LW_SPACE_MARK,
                                 "<0x0A>", "ba"};
    const lw_piece_type types[] = {LW_PIECE_CONTROL, LW_PIECE_UNKNOWN,     LW_PIECE_NORMAL,
                                   LW_PIECE_NORMAL,  LW_PIECE_NORMAL,      LW_PIECE_NORMAL,
                                   LW_PIECE_BYTE,    LW_PIECE_USER_DEFINED};
    test_gguf_string(gguf, "tokenizer.ggml.model", byte_level ? "gpt2" : "llama");
    test_gguf_string(gguf, "tokenizer.chat_template", "{{bos_token+messages[1].content}}");
    test_gguf_uint(gguf, "tokenizer.ggml.bos_token_id", 0);
    test_gguf_uint(gguf, "tokenizer.ggml.eos_token_id", 1);
    test_gguf_key(gguf, "tokenizer.ggml.add_bos_token", GGUF_BOOL);
    test_put_uint(&gguf->metadata, true, 1);
    test_gguf_array(gguf, "tokenizer.ggml.tokens", GGUF_STRING, LW_COUNT(texts));
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        test_put_string(&gguf->metadata, texts[i]);
    }
    test_gguf_array(gguf, "tokenizer.ggml.token_type", GGUF_I32, LW_COUNT(types));
    for (size_t i = 0; i < LW_COUNT(types); i++) {
        test_put_uint(&gguf->metadata, types[i], 4);
    }
    if (byte_level) {
        test_gguf_string(gguf, "tokenizer.ggml.pre", "gpt-2");
        test_gguf_array(gguf, "tokenizer.ggml.merges", GGUF_STRING, 1);
        test_put_string(&gguf->metadata, "a b");
    } else {
        test_gguf_array(gguf, "tokenizer.ggml.scores", GGUF_F32, LW_COUNT(texts));
        test_put(&gguf->metadata, NULL, LW_COUNT(texts) * sizeof(float));
    }
}

/* Each gets the room that f32 would take. */
static void add_tensor(test_gguf *gguf, const sketch *model, lw_role role)
{
    const lw_config *config = &model->config;
    const lw_role_traits *traits = lw_role_traits_of(role);
    char name[LW_MAX_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s%s", role < LW_LAYER_ROLES ? "blk.0." : "",
                   lw_role_name(config, role, 0, LW_SOURCE_GGUF));
    size_t rows = traits->kind == LW_KIND_MATRIX ? lw_axis_length(config, traits->rows, 0) : 0;
    size_t columns = lw_axis_length(config, traits->columns, 0);
    uint32_t type = rows > 0 && columns == config->hidden ? model->type : GGML_F32;
    test_gguf_tensor(gguf, (test_tensor){name, type, rows, columns, NULL, lw_max(rows, 1) * columns * 4});
}

static void put_header(test_bytes *input, test_gguf *gguf)
{
    gguf->data.length = 0;
    size_t length = 0;
    char *bytes = test_read_file(&length, test_gguf_write(gguf, fuzz_folder(), "seed.gguf").text);
    test_put(input, bytes, length);
    test_put(input, FUZZ_NEXT, strlen(FUZZ_NEXT));
    free(bytes);
}

static void seed(const sketch *model)
{
    test_gguf parts[2] = {0};
    size_t count = model->is_split ? 2 : 1;
    add_config(parts, model);
    add_tokenizer(parts, model->byte_level);
    for (lw_role role = 0; role < (model->config.tied ? LW_ROLE_HEAD : LW_ROLES); role++) {
        if (lw_has_role(&model->config, role, 0)) {
            add_tensor(&parts[role % count], model, role);
        }
    }
    if (model->type == GGML_F32) {
        test_gguf_tensor(parts, (test_tensor){"rope_freqs.weight", GGML_F32, 0, 1, NULL, 4});
    }
    uint32_t tensors = (uint32_t)(parts[0].tensors + parts[1].tensors);
    test_bytes input = {0};
    for (size_t i = 0; i < count; i++) {
        test_gguf_uint(&parts[i], "split.count", (uint32_t)count);
        test_gguf_uint(&parts[i], "split.no", (uint32_t)i);
        test_gguf_uint(&parts[i], "split.tensors.count", tensors);
        put_header(&input, &parts[i]);
    }
    fuzz_seed(input.data, input.length);
    free(input.data);
}

static void prepare(void)
{
    for (size_t i = 0; i < LW_COUNT(sketches); i++) {
        seed(&sketches[i]);
    }
}

static bool run_tokenizer(const char *path)
{
    static const char text[] = "<s>ab ba\n\xC3\xA9</s> aab";
    lw_tokenizer *tokenizer = NULL;
    bool ok = fuzz_ok(lw_tokenizer_load(&tokenizer, path)) &&
              fuzz_use_tokenizer(tokenizer, (lw_string){text, sizeof text - 1}) &&
              fuzz_use_template(tokenizer, NULL, (lw_string){text, sizeof text - 1});
    lw_tokenizer_free(tokenizer);
    return ok;
}

static bool run(lw_string input)
{
    test_path first = fuzz_place("model-00001-of-00002.gguf", fuzz_take(&input));
    lw_string more = fuzz_take(&input);
    test_path second = fuzz_place("model-00002-of-00002.gguf", more);
    const char *path = more.length > 0 ? second.text : first.text;

    bool has_header = false;
    (void)fuzz_ok(lw_gguf_has_header(&has_header, first.text));
    bool has_tokenizer = run_tokenizer(path);
    lw_model_info about;
    if (!fuzz_describe_model(&about, path)) {
        return false;
    }
    fuzz_append_weights(first.text);
    if (more.length > 0) {
        fuzz_append_weights(second.text);
    }
    return fuzz_run_model(path, LW_WEIGHTS_Q8_0) && has_tokenizer;
}

const fuzz_target fuzz_this = {prepare, run, NULL};
