/* JSON that holds settings: config.json, and the note in a conversation's state file. A config that is small
 * enough gets weights, and runs. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "chat/saved.h"
#include "model/load/files.h"
#include "mutate.h"
#include "small_model.h"
#include "use.h"

#define SHAPE                                                                                                \
    "'num_hidden_layers':2,'hidden_size':8,'intermediate_size':6,'num_attention_heads':2,"                   \
    "'num_key_value_heads':1,'head_dim':4,'vocab_size':16,'max_position_embeddings':64"

static const char *const seeds[] = {
    "{'model_type':'llama','architectures':['LlamaForCausalLM']," SHAPE
    ",'hidden_act':'silu','mlp_bias':true,'attention_bias':true,'rms_norm_eps':1e-5,'eos_token_id':[1,2]}",
    "{'model_type':'llama'," SHAPE ",'tie_word_embeddings':true,'rope_theta':5e5,'rope_scaling':{"
    "'rope_type':'llama3','factor':8,'low_freq_factor':1,'high_freq_factor':4,"
    "'original_max_position_embeddings':32}}",
    "{'model_type':'mistral'," SHAPE ",'sliding_window':16,'is_causal':true,'num_local_experts':0,"
    "'partial_rotary_factor':1,'rope_scaling':{'type':'linear','factor':2}}",
    "{'model_type':'qwen2'," SHAPE ",'use_sliding_window':true,'sliding_window':2,'max_window_layers':1}",
    "{'model_type':'qwen3'," SHAPE ",'rope_parameters':{'rope_type':'yarn','rope_theta':1e6,'factor':4,"
    "'beta_slow':1,'beta_fast':32,'truncate':false,'mscale':1,'mscale_all_dim':2,'attention_factor':1.5}}",
    "{'model_type':'smollm3'," SHAPE ",'no_rope_layers':[1,0],'use_sliding_window':true,'sliding_window':2}",
    "{'model_type':'granite'," SHAPE ",'embedding_multiplier':12,'attention_multiplier':0.1,"
    "'residual_multiplier':0.2,'logits_scaling':8}",
    "{'model_type':'phi3','hidden_size':8,'num_attention_heads':2,'partial_rotary_factor':0.5,"
    "'original_max_position_embeddings':16,'rope_scaling':{'type':'su','long_factor':[2],'short_factor':[1]}"
    "}",
    "{'model_type':'mistral3','text_config':{'model_type':'ministral3'," SHAPE ",'rope_parameters':{"
    "'type':'yarn','factor':2,'original_max_position_embeddings':16,'llama_4_scaling_beta':0.1}}}",
    "{'model_type':'qwen2_5_vl'," SHAPE ",'rope_scaling':{'type':'mrope','mrope_section':[1,1,0]}}",
    "{'model_type':'qwen3_5_text','num_hidden_layers':2,'hidden_size':4,'intermediate_size':4,'vocab_size':"
    "16,"
    "'num_attention_heads':1,'num_key_value_heads':1,'head_dim':4,'partial_rotary_factor':0.5,'full_"
    "attention_interval':2,"
    "'linear_num_key_heads':1,'linear_num_value_heads':1,'linear_key_head_dim':32,'linear_value_head_dim':"
    "32}",
    "{'model_type':'gemma4_text','num_hidden_layers':3,'hidden_size':4,'intermediate_size':4,'vocab_size':16,"
    "'num_attention_heads':1,'num_key_value_heads':1,'head_dim':32,'per_layer_config':{'1':{'head_dim':64}},"
    "'layer_types':['sliding_attention','full_attention','full_attention'],'num_kv_shared_layers':1,"
    "'hidden_size_per_layer_input':32,'use_double_wide_mlp':true,'attention_k_eq_v':true}",
    "{'model_type':'gemma'," SHAPE ",'hidden_act':'gelu','quantization_config':null}",
    "{'model_type':'gemma2'," SHAPE ",'query_pre_attn_scalar':4,'attn_logit_softcapping':50,"
    "'final_logit_softcapping':30,'hidden_activation':'gelu_pytorch_tanh','sliding_window':3}",
    "{'model_type':'gemma3_text'," SHAPE ",'sliding_window_pattern':2,'rope_local_base_freq':100,"
    "'use_bidirectional_attention':false}",
    "{'model_type':'gemma3','text_config':{" SHAPE ",'layer_types':['sliding_attention','full_attention'],"
    "'rope_parameters':{'full_attention':{'rope_type':'default'},'sliding_attention':{'rope_theta':10}}}}",
    "{'model_type':'llama'}",
    "\xEF\xBB\xBF{'model_type':'mistral','a':[-1.5e3,123456789012345678901234]}",
    "{'kind':'longwave conversation','version':1,'model':'m','revision':'r','options':{'raw':true,"
    "'system':'s','weights':'f32','attention':'wave','window':64,'cells':48,'memory':1000000,'horizon':512,"
    "'tape-limit':65536},'chat_template':'t','seed':1,'turns':2,'open':true,'reply':'so',"
    "'reply_ends_in_space':false,'recent':[{'user':'a \xC3\xA9','assistant':' b\\n'}]}",
};

static void prepare(void)
{
    fuzz_place_tokenizer();
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

static void check_config(const lw_config *config)
{
    assert_true(config->heads % config->kv_heads == 0 && config->head_size % 2 == 0);
    for (size_t layer = 0; layer < config->layers; layer++) {
        if (config->layer_kinds[layer] == LW_LAYER_DELTA) {
            continue;
        }
        const lw_attention_config *attention = &config->attention[config->layer_kinds[layer]];
        assert_true(isfinite(attention->query_scale) && attention->query_scale > 0);
        assert_true(config->layer_kinds[layer] == LW_LAYER_FULL || config->sliding_window > 0);
    }
    for (size_t pair = 0; pair < config->head_size / 2; pair++) {
        long double frequency = config->attention[LW_LAYER_FULL].frequencies[pair];
        assert_true(frequency >= 0 && frequency <= M_PI);
    }
}

static bool run_config(void)
{
    lw_model_info about;
    if (!fuzz_describe_model(&about, fuzz_folder())) {
        return false;
    }
    lw_model_files *files = NULL;
    assert_ok(lw_model_files_open(&files, fuzz_folder(), true));
    check_config(lw_model_files_config(files));
    json_t *header = fuzz_list_tensors(lw_model_files_config(files));
    lw_model_files_close(files);
    if (!header) {
        return true;
    }
    char *text = json_dumps(header, JSON_COMPACT);
    fuzz_append_weights(test_write_safetensors(fuzz_folder(), "model.safetensors", text, NULL, 0).text);
    free(text);
    json_decref(header);
    return fuzz_run_model(fuzz_folder(), LW_WEIGHTS_Q8_0);
}

/* What could be read can be written, and read again. */
static bool run_note(lw_string input)
{
    char *text = fuzz_copy(input);
    lw_saved_chat note;
    bool ok = fuzz_ok(lw_saved_chat_parse(&note, text, input.length, "note"));
    if (ok) {
        char *printed = NULL;
        lw_saved_chat again;
        assert_ok(lw_saved_chat_print(&printed, &note));
        assert_ok(lw_saved_chat_parse(&again, printed, strlen(printed), "note"));
        lw_saved_chat_free(&again);
        free(printed);
    }
    lw_saved_chat_free(&note);
    free(text);
    return ok;
}

static bool run(lw_string input)
{
    fuzz_place("config.json", input);
    return run_note(input) || run_config();
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
