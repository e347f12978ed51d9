#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/tiny_model.h"
#include "support/unit.h"

#define EMBEDDING "model.embed_tokens.weight"
#define HEAD "lm_head.weight"

static lw_status try_open(const char *path)
{
    lw_model_files *files = NULL;
    lw_status status = lw_model_files_open(&files, path, false);
    assert_true((status == LW_OK) == (files != NULL));
    lw_model_files_close(files);
    return status;
}

static float stored_value(const lw_tensor *tensor, size_t row, size_t column)
{
    size_t width = lw_traits(tensor->type).block_bytes;
    uint32_t bits = 0;
    assert_ok(
        lw_file_read(&bits, tensor->file, tensor->offset + (row * tensor->columns + column) * width, width));
    if (tensor->type == LW_F32) {
        return lw_bits_float(bits);
    }
    return tensor->type == LW_F16 ? lw_f16_to_float((lw_f16)bits) : lw_bf16_to_float((uint16_t)bits);
}

static void assert_tensor(const lw_model_files *files, const tiny_model *model, lw_role role, size_t layer)
{
    const lw_tensor *found = lw_model_files_tensor(files, role, layer);
    if (!lw_has_role(&model->config, role, layer)) {
        assert_null(found);
        return;
    }
    tiny_tensor wanted = tiny_model_tensor(model, role, layer);
    assert_int_equal(found->rows, wanted.rows);
    assert_int_equal(found->columns, wanted.columns);

    bool paired = lw_model_files_interleaves_pairs(files) && (role == LW_ROLE_QUERY || role == LW_ROLE_KEY);
    size_t size = model->config.head_size;
    for (size_t row = 0; row < wanted.rows; row++) {
        size_t i = row % size;
        size_t stored = paired ? row - i + 2 * (i % (size / 2)) + i / (size / 2) : row;
        size_t column = wanted.columns - 1 - row % wanted.columns;
        assert_true(stored_value(found, stored, column) == wanted.values[row * wanted.columns + column]);
    }
    free(wanted.values);
}

static void assert_holds(const char *path, const tiny_model *model, bool gguf)
{
    lw_model_files *files = NULL;
    assert_ok(lw_model_files_open(&files, path, false));
    assert_int_equal(lw_model_files_is_gguf(files), gguf);
    assert_int_equal(lw_model_files_config(files)->tied, model->config.tied);
    assert_int_equal(lw_model_files_tensor(files, LW_ROLE_HEAD, 0) ==
                         lw_model_files_tensor(files, LW_ROLE_EMBEDDING, 0),
                     model->config.tied);
    for (int role = 0; role < LW_ROLES; role++) {
        for (size_t layer = 0; layer < model->config.layers; layer++) {
            assert_tensor(files, model, (lw_role)role, layer);
        }
    }
    lw_model_files_close(files);
}

static void every_role_finds_its_weights(void **folder)
{
    static const lw_type types[] = {LW_F32, LW_F16, LW_BF16};
    for (size_t i = 0; i < LW_COUNT(types); i++) {
        tiny_model model = tiny_model_default();
        model.type = types[i];
        model.shards = LW_COUNT(types) - i;
        model.seed = i;
        char *own = test_folder_create();
        tiny_model_write(&model, own);
        assert_holds(own, &model, false);
        test_folder_remove(own);

        test_path path = tiny_model_write_gguf(&model, *folder, "stored-under-its-checksum");
        assert_holds(path.text, &model, true);
    }
}

static void tied_models_load_with_either_tensor_or_both(void **folder)
{
    static const char *const cases[][2] = {{NULL, NULL}, {NULL, HEAD}, {EMBEDDING, HEAD}};
    tiny_model model = tiny_model_default();
    model.config.tied = true;
    test_path path = tiny_model_write_gguf(&model, *folder, "a.gguf");
    assert_holds(path.text, &model, true);

    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        model.omit = cases[i][0];
        model.extra = cases[i][1];
        tiny_model_write(&model, *folder);
        assert_holds(*folder, &model, false);
    }
}

static void a_head_that_differs_is_used_although_the_config_says_tied(void **folder)
{
    tiny_model model = tiny_model_default();
    model.config.tied = true;
    model.extra = HEAD;
    tiny_model_write(&model, *folder);

    /* The extra tensor comes last, so this changes its last weight. */
    test_path path = test_join(*folder, "model.safetensors");
    size_t length = 0;
    char *bytes = test_read_file(&length, path.text);
    bytes[length - 2] ^= 1;
    test_write_file(*folder, "model.safetensors", bytes, length);
    free(bytes);

    lw_model_files *files = NULL;
    assert_ok(lw_model_files_open(&files, *folder, false));
    assert_false(lw_model_files_config(files)->tied);
    assert_string_equal(lw_model_files_tensor(files, LW_ROLE_HEAD, 0)->name, HEAD);
    lw_model_files_close(files);
}

static void a_config_alone_gives_the_shapes(void **folder)
{
    tiny_model model = tiny_model_gemma3();
    model.config.tied = true;
    model.config.extras |= LW_QKV_BIASES | LW_OUTPUT_BIAS;
    test_write_json(*folder, "config.json", tiny_model_config_json(&model));
    lw_model_files *files = NULL;
    assert_ok(lw_model_files_open(&files, *folder, true));
    for (int role = 0; role < LW_ROLES; role++) {
        const lw_tensor *found = lw_model_files_tensor(files, (lw_role)role, 1);
        bool of_others = (role > LW_ROLE_DOWN_NORM && role < LW_LAYER_ROLES) ||
                         (role > LW_ROLE_FINAL_NORM && role < LW_ROLE_HEAD);
        if ((role >= LW_ROLE_GATE_BIAS && role <= LW_ROLE_DOWN_BIAS) || of_others) {
            assert_null(found);
            continue;
        }
        tiny_tensor wanted = tiny_model_tensor(&model, (lw_role)role, 1);
        assert_true(found->rows == wanted.rows && found->columns == wanted.columns);
        assert_null(found->file);
        free(wanted.values);
    }
    assert_ptr_equal(lw_model_files_tensor(files, LW_ROLE_HEAD, 0),
                     lw_model_files_tensor(files, LW_ROLE_EMBEDDING, 0));
    lw_model_files_close(files);
}

static void missing_and_surplus_tensors_are_named(void **folder)
{
    static const struct {
        const char *omit;
        const char *extra;
        const char *words;
        lw_status status;
        bool gguf;
    } cases[] = {
        {HEAD, NULL, HEAD " is missing, and tie_word_embeddings", LW_ERROR_FORMAT, false},
        {EMBEDDING, NULL, EMBEDDING " is missing", LW_ERROR_FORMAT, false},
        {"model.layers.1.mlp.up_proj.weight", NULL, "1.mlp.up_proj.weight is missing", LW_ERROR_FORMAT,
         false},
        {NULL, "model.layers.2.mlp.up_proj.weight", "past the 2 layers", LW_ERROR_FORMAT, false},
        {NULL, "model.layers.0.self_attn.q_proj.bias", "q_proj.bias is no part", LW_ERROR_UNSUPPORTED, false},
        {NULL, "model.layers.0.self_attn.q_norm.weight", "q_norm.weight is no part", LW_ERROR_UNSUPPORTED,
         false},
        {NULL, "model.layers.0.self_attn.rotary_emb.inv_freq", "", LW_OK, false},
        {"token_embd.weight", NULL, "token_embd.weight is missing", LW_ERROR_FORMAT, true},
        {"blk.0.attn_k.weight", NULL, "blk.0.attn_k.weight is missing", LW_ERROR_FORMAT, true},
        {NULL, "blk.2.attn_k.weight", "past the 2 layers", LW_ERROR_FORMAT, true},
        {NULL, "blk.1.attn_k.bias", "blk.1.attn_k.bias is no part", LW_ERROR_UNSUPPORTED, true},
        {NULL, "blk.0.attn_k.bias", "blk.0.attn_q.bias is missing", LW_ERROR_FORMAT, true},
        {NULL, "vision_tower.head.weight", "vision_tower.head.weight is no part", LW_ERROR_UNSUPPORTED,
         false},
        {NULL, "rope_freqs.weight", "rope_freqs.weight must be 16 values of f32", LW_ERROR_FORMAT, true},
        {NULL, "rope_factors_long.weight", "rope_factors_long.weight is no part", LW_ERROR_UNSUPPORTED, true},
        {NULL, "blk.0.ffn_up_exps.weight", "mixture of experts", LW_ERROR_UNSUPPORTED, true},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        tiny_model model = tiny_model_default();
        model.omit = cases[i].omit;
        model.extra = cases[i].extra;
        tiny_model_write(&model, *folder);
        test_path path = tiny_model_write_gguf(&model, *folder, "a.gguf");
        assert_fails(try_open(cases[i].gguf ? path.text : *folder), cases[i].status, cases[i].words);
    }
}

static void shapes_must_match_the_config(void **folder)
{
    tiny_model model = tiny_model_default();
    tiny_model_write(&model, *folder);
    model.config.kv_heads = 4;
    test_write_json(*folder, "config.json", tiny_model_config_json(&model));
    assert_fails(try_open(*folder), LW_ERROR_FORMAT,
                 "k_proj.weight (f32) is 64 x 64, but the config calls for 128 x 64");

    test_gguf made = {0};
    test_gguf_tensor(&made, (test_tensor){"output_norm.weight", GGML_F32, 0, 32, NULL, 128});
    tiny_model_add_to_gguf(&made, &model);
    test_path path = test_gguf_write(&made, *folder, "a.gguf");
    assert_fails(try_open(path.text), LW_ERROR_FORMAT, "output_norm.weight (f32) is 1 x 32");
}

static void a_wrong_path_is_told_what_to_pass(void **folder)
{
    test_path path = test_join(*folder, "nothing");
    assert_fails(try_open(path.text), LW_ERROR_IO, "No such file or directory; pass a folder with");
    assert_fails(try_open(*folder), LW_ERROR_FORMAT, "no config.json here; pass a folder with");
    path = test_write_text(*folder, "notes.txt", "hi");
    assert_fails(try_open(path.text), LW_ERROR_FORMAT, "not a model; pass a folder with");

    tiny_model model = tiny_model_default();
    path = tiny_model_write_gguf(&model, *folder, "a.gguf");
    assert_fails(try_open(*folder), LW_ERROR_FORMAT, path.text);

    tiny_model_write(&model, *folder);
    char advice[PATH_MAX];
    (void)snprintf(advice, sizeof advice, "pass its folder: %s", (const char *)*folder);
    path = test_join(*folder, "model.safetensors");
    assert_fails(try_open(path.text), LW_ERROR_FORMAT, advice);
}

static void folders_without_safetensors_say_what_they_hold(void **folder)
{
    tiny_model model = tiny_model_default();
    test_write_json(*folder, "config.json", tiny_model_config_json(&model));
    assert_fails(try_open(*folder), LW_ERROR_FORMAT, "no model.safetensors here");
    test_write_text(*folder, "pytorch_model.bin", "PK");
    assert_fails(try_open(*folder), LW_ERROR_UNSUPPORTED, "a pickle (pytorch_model.bin)");
    tiny_model_write(&model, *folder);
    assert_ok(try_open(*folder));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(every_role_finds_its_weights),
        test_in_folder(tied_models_load_with_either_tensor_or_both),
        test_in_folder(a_head_that_differs_is_used_although_the_config_says_tied),
        test_in_folder(a_config_alone_gives_the_shapes),
        test_in_folder(missing_and_surplus_tensors_are_named),
        test_in_folder(shapes_must_match_the_config),
        test_in_folder(a_wrong_path_is_told_what_to_pass),
        test_in_folder(folders_without_safetensors_say_what_they_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
