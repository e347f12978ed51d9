/* A config from GGUF metadata. */
#include "model/config_read.h"

#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"

/* The keys of a model begin with the name of its architecture. */
typedef struct section {
    const lw_gguf *gguf;
    const char *file;
    const char *architecture;
    char key[LW_MAX_NAME_BYTES + 1];
} section;

/* Valid until the next call. */
static const char *full_key(section *model, const char *key)
{
    (void)snprintf(model->key, sizeof model->key, "%s.%s", model->architecture, key);
    return model->key;
}

static lw_status refuse_part_of_model(const lw_gguf *gguf)
{
    const char *type = "model";
    LW_TRY(lw_gguf_string(&type, NULL, gguf, "general.type", LW_OPTIONAL));
    if (strcmp(type, "model") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: its general.type is \"%s\"; pass a whole model",
                       lw_gguf_path(gguf), type);
    }
    return LW_OK;
}

/* Refuses a key that holds neither `neutral` nor 0, which stands for "not set". */
static lw_status refuse_unless(section *model, const char *key, double neutral, const char *what)
{
    double value = 0;
    LW_TRY(lw_gguf_number(&value, model->gguf, full_key(model, key), LW_OPTIONAL));
    if (value != 0 && value != neutral) {
        return lw_config_refuse(model->file, what, model->key);
    }
    return LW_OK;
}

static lw_status read_counts(lw_config *config, section *model)
{
    const struct {
        const char *key;
        size_t *field;
        size_t limit;
        lw_need need;
    } counts[] = {
        {"block_count", &config->layers, LW_MAX_LAYERS, LW_REQUIRED},
        {"embedding_length", &config->hidden, LW_MAX_WIDTH, LW_REQUIRED},
        {"feed_forward_length", &config->feed_forward, LW_MAX_WIDTH, LW_REQUIRED},
        {"attention.head_count", &config->heads, LW_MAX_HEADS, LW_REQUIRED},
        {"attention.head_count_kv", &config->kv_heads, LW_MAX_HEADS, LW_OPTIONAL},
        {"attention.key_length", &config->head_size, LW_MAX_HEAD_SIZE, LW_OPTIONAL},
        {"context_length", &config->trained_length, LW_MAX_TRAINED_LENGTH, LW_REQUIRED},
    };
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        const char *key = full_key(model, counts[i].key);
        if (counts[i].need == LW_REQUIRED || lw_gguf_has(model->gguf, key)) {
            int64_t value = 0;
            LW_TRY(lw_gguf_integer(&value, model->gguf, key, LW_REQUIRED));
            LW_TRY(lw_config_set_count(counts[i].field, value, counts[i].limit, model->file, key));
        }
    }
    return lw_config_settle_heads(config, model->file);
}

static lw_status read_rope(lw_config *config, section *model)
{
    const char *type = NULL;
    LW_TRY(lw_gguf_string(&type, NULL, model->gguf, full_key(model, "rope.scaling.type"), LW_OPTIONAL));
    if (type && strcmp(type, "none") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: RoPE scaling of type \"%s\" is not supported (%s)",
                       model->file, type, model->key);
    }
    if (!type) {
        /* A factor alone means linear scaling. */
        LW_TRY(refuse_unless(model, "rope.scaling.factor", 1, "RoPE scaling"));
        LW_TRY(refuse_unless(model, "rope.scale_linear", 1, "RoPE scaling"));
    }
    LW_TRY(refuse_unless(model, "rope.scaling.attn_factor", 1, "RoPE scaling"));
    LW_TRY(refuse_unless(model, "rope.dimension_count", (double)config->head_size, "partial RoPE"));

    double base = config->rope_base;
    LW_TRY(lw_gguf_number(&base, model->gguf, full_key(model, "rope.freq_base"), LW_OPTIONAL));
    return lw_config_set_rope_base(config, base, model->file, model->key);
}

static lw_status refuse_other_attention(const lw_config *config, section *model)
{
    LW_TRY(refuse_unless(model, "attention.value_length", (double)config->head_size,
                         "a value size other than the key size"));
    LW_TRY(refuse_unless(model, "attention.scale", 0, "a stated attention scale"));
    LW_TRY(refuse_unless(model, "attention.clamp_kqv", 0, "clamped attention"));
    LW_TRY(refuse_unless(model, "attention.max_alibi_bias", 0, "ALiBi"));

    int64_t window = 0;
    LW_TRY(lw_gguf_integer(&window, model->gguf, full_key(model, "attention.sliding_window"), LW_OPTIONAL));
    if (window > 0 && window < (int64_t)config->trained_length) {
        return lw_config_refuse(model->file, "sliding-window attention", model->key);
    }
    bool causal = true;
    LW_TRY(lw_gguf_bool(&causal, model->gguf, full_key(model, "attention.causal"), LW_OPTIONAL));
    return causal ? LW_OK : lw_config_refuse(model->file, "attention that is not causal", model->key);
}

lw_status lw_config_from_gguf(lw_config *out, const lw_family **family, const lw_gguf *gguf)
{
    section model = {.gguf = gguf, .file = lw_gguf_path(gguf)};
    LW_TRY(refuse_part_of_model(gguf));
    LW_TRY(lw_gguf_string(&model.architecture, NULL, gguf, "general.architecture", LW_REQUIRED));
    LW_TRY(refuse_unless(&model, "expert_count", 0, "a mixture of experts"));
    LW_TRY(lw_family_find(family, LW_SOURCE_GGUF, model.architecture, model.file));

    const lw_config *defaults = &(*family)->defaults;
    *out = (lw_config){.family = defaults->family, .rope_base = defaults->rope_base, .gelu = defaults->gelu};
    LW_TRY(read_counts(out, &model));
    LW_TRY(read_rope(out, &model));
    LW_TRY(refuse_other_attention(out, &model));

    double epsilon = 0;
    LW_TRY(lw_gguf_number(&epsilon, gguf, full_key(&model, "attention.layer_norm_rms_epsilon"), LW_REQUIRED));
    return lw_config_set_epsilon(out, epsilon, model.file, model.key);
}
