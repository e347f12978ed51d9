#include "small_model.h"

#include <stdio.h>

#include "support/tiny_model.h"
#include "tokenizer/toy.h"

void fuzz_place_tokenizer(void)
{
    test_write_json(
        fuzz_folder(), "tokenizer.json",
        toy_parse("{'pre_tokenizer': {'type': 'ByteLevel', 'use_regex': false},"
                  " 'added_tokens': [{'id': 14, 'content': '<|im_start|>', 'special': true},"
                  "                  {'id': 15, 'content': '<|im_end|>', 'special': true}],"
                  " 'model': {'unk_token': 'x', 'merges': ['a b'], 'vocab': {"
                  "     'a': 0, 'b': 1, 'c': 2, 'd': 3, 'e': 4, 'f': 5, 'g': 6, 'h': 7, 'x': 8, 'ab': 9,"
                  "     '.': 10, '\u0120': 11, '\u010A': 12, '\u00C3': 13}}}"));
}

lw_model *fuzz_load_model(void)
{
    tiny_model tiny = tiny_model_gemma3();
    tiny.config.hidden = tiny.config.feed_forward = tiny.config.head_size = 4;
    tiny.config.heads = 2;
    tiny.config.kv_heads = 1;
    tiny.config.vocab = FUZZ_VOCAB;
    tiny.config.trained_length = 1024;
    tiny.config.sliding_window = 8;
    tiny_model_write(&tiny, fuzz_folder());
    fuzz_place_tokenizer();

    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.threads = 1;
    options.weights = LW_WEIGHTS_F32;
    lw_model *model = NULL;
    assert_ok(lw_model_load(&model, fuzz_folder(), &options));
    return model;
}

void fuzz_append_weights(const char *path)
{
    static uint8_t weights[FUZZ_WEIGHT_BYTES];
    /* Its first half is a small scale, and the whole is 0.56. */
    static const uint8_t word[] = {0x01, 0x10, 0x10, 0x3F};
    for (size_t i = 0; i < sizeof weights; i += sizeof word) {
        memcpy(weights + i, word, sizeof word);
    }
    FILE *file = fopen(path, "ab");
    assert_non_null(file);
    assert_int_equal(fwrite(weights, 1, sizeof weights, file), sizeof weights);
    assert_int_equal(fclose(file), 0);
}

/* Returns where the tensor ends. */
static json_int_t list_tensor(json_t *header, const lw_config *config, lw_role role, size_t layer,
                              json_int_t start)
{
    const char *own = lw_role_name(config, role, layer, LW_SOURCE_FOLDER);
    char name[LW_MAX_NAME_BYTES];
    if (role < LW_LAYER_ROLES) {
        (void)snprintf(name, sizeof name, "model.layers.%zu.%s", layer, own);
    } else {
        (void)snprintf(name, sizeof name, "%s%s", role == LW_ROLE_HEAD ? "" : "model.", own);
    }
    if (json_object_get(header, name)) { /* it has several roles */
        return start;
    }
    const lw_role_traits *traits = lw_role_traits_of(role);
    json_int_t rows = (json_int_t)lw_role_place_in(config, role, layer).tensor_rows;
    json_int_t columns = (json_int_t)lw_axis_length(config, traits->columns, layer);
    json_int_t end = start + rows * columns * 2;
    json_t *shape = traits->kind == LW_KIND_MATRIX || traits->kind == LW_KIND_FILTER
                        ? json_pack("[II]", rows, columns)
                        : json_pack("[I]", columns);
    json_object_set_new(
        header, name,
        json_pack("{ss so s[II]}", "dtype", "BF16", "shape", shape, "data_offsets", start, end));
    return end;
}

json_t *fuzz_list_tensors(const lw_config *config)
{
    json_t *header = json_object();
    json_int_t end = 0;
    for (lw_role role = 0; role < LW_ROLES; role++) {
        size_t count = role < LW_LAYER_ROLES ? config->layers : 1;
        for (size_t layer = 0; layer < count; layer++) {
            end = lw_has_role(config, role, layer) ? list_tensor(header, config, role, layer, end) : end;
            if (end > FUZZ_WEIGHT_BYTES) {
                json_decref(header);
                return NULL;
            }
        }
    }
    return header;
}
