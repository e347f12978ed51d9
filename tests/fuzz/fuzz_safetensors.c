/* The weights of a folder. The pieces are the start of the data, the index, one whole file and two shards.
 * A file that starts with a brace is only a header, and gets its length and its data here. */
#include <stdlib.h>

#include "base/numbers.h"
#include "model/load/files.h"
#include "mutate.h"
#include "small_model.h"
#include "tokenizer/toy.h"
#include "use.h"

static const char *const names[] = {"model.safetensors", "model-00001-of-00002.safetensors",
                                    "model-00002-of-00002.safetensors"};

static void put_piece(test_bytes *input, const json_t *json)
{
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    test_put(input, FUZZ_NEXT, strlen(FUZZ_NEXT));
    test_put(input, text, text ? strlen(text) : 0);
    free(text);
}

static void seed(const json_t *index, const json_t *whole, const json_t *first, const json_t *second)
{
    test_bytes input = {0};
    test_put(&input, "\x80\x3F\x80\xBF", 4);
    put_piece(&input, index);
    put_piece(&input, whole);
    put_piece(&input, first);
    put_piece(&input, second);
    fuzz_seed(input.data, input.length);
    free(input.data);
}

static void seed_shards(json_t *header)
{
    json_t *map = json_object();
    json_t *shards[] = {json_object(), json_object()};
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(header, name, entry)
    {
        size_t shard = json_object_size(map) % 2;
        json_object_set(shards[shard], name, entry);
        json_object_set_new(map, name, json_string(names[1 + shard]));
    }
    json_t *index = json_pack("{so}", "weight_map", map);
    seed(index, NULL, shards[0], shards[1]);
    seed(NULL, NULL, shards[0], shards[1]);
    json_decref(index);
    json_decref(shards[0]);
    json_decref(shards[1]);
}

static void prepare(void)
{
    fuzz_place_tokenizer();
    test_write_json(fuzz_folder(), "config.json",
                    toy_parse("{'model_type': 'llama', 'num_hidden_layers': 1, 'hidden_size': 32,"
                              " 'intermediate_size': 3, 'num_attention_heads': 1, 'head_dim': 2,"
                              " 'vocab_size': 16, 'tie_word_embeddings': true}"));
    lw_model_files *files = NULL;
    assert_ok(lw_model_files_open(&files, fuzz_folder(), true));
    json_t *header = fuzz_list_tensors(lw_model_files_config(files));
    lw_model_files_close(files);

    seed_shards(header);
    json_object_update_new(
        header,
        toy_parse("{'__metadata__': {'format': 'pt'},"
                  " 'lm_head.weight': {'dtype': 'F16', 'shape': [16, 32], 'data_offsets': [8192, 9216]},"
                  " 'model.layers.0.self_attn.rotary_emb.inv_freq':"
                  "     {'dtype': 'F32', 'shape': [], 'data_offsets': [9216, 9220]}}"));
    seed(NULL, header, NULL, NULL);
    json_decref(header);
    fuzz_seed_refused(FUZZ_NEXT FUZZ_NEXT "version https://git-lfs");
}

static void place_weights(const char *name, lw_string piece, lw_string data)
{
    if (piece.length == 0 || piece.text[0] != '{') {
        fuzz_place(name, piece);
        return;
    }
    test_bytes file = {0};
    test_put_uint(&file, piece.length, sizeof(uint64_t));
    test_put(&file, piece.text, piece.length);
    test_put(&file, data.text, data.length);
    fuzz_append_weights(test_write_file(fuzz_folder(), name, file.data, file.length).text);
    free(file.data);
}

static bool run(lw_string input)
{
    lw_string data = fuzz_take(&input);
    fuzz_place("model.safetensors.index.json", fuzz_take(&input));
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        place_weights(names[i], fuzz_take(&input), data);
    }
    return fuzz_run_model(fuzz_folder(), (lw_weights)(data.length / 4 % (LW_WEIGHTS_Q4_0 + 1)));
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
