#include "model/config/sampling.h"

#include <stdlib.h>

#include <longwave/stream.h>

#include "base/api.h"
#include "base/error.h"
#include "formats/gguf.h"
#include "formats/json.h"
#include "model/model.h"

enum {
    MOST_CONFIG_BYTES = 16 << 20
};

static const struct {
    const char *in_json;
    const char *in_gguf;
    double least;
    double most;
} keys[LW_SAMPLING_KEYS] = {
    [LW_KEY_TEMPERATURE] = {"temperature", "general.sampling.temp", 0, 100},
    [LW_KEY_TOP_K] = {"top_k", "general.sampling.top_k", -1, INT32_MAX}, /* both -1 and 0 keep all */
    [LW_KEY_TOP_P] = {"top_p", "general.sampling.top_p", 0, 1},
    [LW_KEY_MIN_P] = {"min_p", "general.sampling.min_p", 0, 1},
    [LW_KEY_PRESENCE_PENALTY] = {"presence_penalty", "general.sampling.penalty_present", -2, 2},
    [LW_KEY_FREQUENCY_PENALTY] = {"frequency_penalty", "general.sampling.penalty_freq", -2, 2},
    [LW_KEY_REPETITION_PENALTY] = {"repetition_penalty", "general.sampling.penalty_repeat", 0.1, 10},
};

static lw_status check(const lw_model_sampling *sampling, lw_sampling_key key, const char *file,
                       const char *name)
{
    double value = sampling->values[key];
    if (sampling->has[key] && !(value >= keys[key].least && value <= keys[key].most)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %s is %g, but must be from %g to %g", file, name, value,
                       keys[key].least, keys[key].most);
    }
    return LW_OK;
}

/* Those who save a config leave out a temperature of 1, which is transformers' default. */
static void imply_temperature(lw_model_sampling *sampling, bool samples)
{
    const bool *has = sampling->has;
    if (!has[LW_KEY_TEMPERATURE] &&
        (samples || has[LW_KEY_TOP_K] || has[LW_KEY_TOP_P] || has[LW_KEY_MIN_P])) {
        sampling->has[LW_KEY_TEMPERATURE] = true;
        sampling->values[LW_KEY_TEMPERATURE] = 1;
    }
}

static lw_status read_gguf(lw_model_sampling *out, const lw_gguf *gguf)
{
    for (lw_sampling_key key = 0; key < LW_SAMPLING_KEYS; key++) {
        out->has[key] = lw_gguf_has(gguf, keys[key].in_gguf);
        LW_TRY(lw_gguf_number(&out->values[key], gguf, keys[key].in_gguf, LW_OPTIONAL));
        LW_TRY(check(out, key, lw_gguf_path(gguf), keys[key].in_gguf));
    }
    imply_temperature(out, false);
    return LW_OK;
}

static lw_status read_json(lw_model_sampling *out, const lw_json *config)
{
    for (lw_sampling_key key = 0; key < LW_SAMPLING_KEYS; key++) {
        out->has[key] = lw_json_find(config, keys[key].in_json) != NULL;
        LW_TRY(lw_json_number(&out->values[key], config, keys[key].in_json, LW_OPTIONAL));
        LW_TRY(check(out, key, config->file, keys[key].in_json));
    }
    bool samples = false;
    LW_TRY(lw_json_bool(&samples, config, "do_sample", LW_OPTIONAL));
    if (!samples && lw_json_find(config, "do_sample")) {
        out->has[LW_KEY_TEMPERATURE] = true;
        out->values[LW_KEY_TEMPERATURE] = 0;
    }
    imply_temperature(out, samples);
    return LW_OK;
}

lw_status lw_model_sampling_read(lw_model_sampling *out, const lw_gguf *gguf, const char *folder)
{
    *out = (lw_model_sampling){0};
    if (gguf) {
        return read_gguf(out, gguf);
    }
    char *path = lw_format("%s/generation_config.json", folder);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_json config = {0};
    lw_status status = lw_is_there(path) ? lw_json_load(&config, path, MOST_CONFIG_BYTES) : LW_OK;
    if (status == LW_OK) {
        status = read_json(out, &config);
    }
    lw_json_free(&config);
    free(path);
    return status;
}

static double stated_or(const lw_model *model, lw_sampling_key key, double given)
{
    return model->sampling.has[key] ? model->sampling.values[key] : given;
}

lw_status lw_model_get_sampling(lw_sampling *sampling, const lw_model *model)
{
    if (!model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model is NULL");
    }
    lw_sampling all = LW_SAMPLING_INIT;
    LW_TRY(lw_read_options(&all, sampling, "lw_sampling"));
    double top_k = stated_or(model, LW_KEY_TOP_K, all.top_k);
    all.temperature = (float)stated_or(model, LW_KEY_TEMPERATURE, all.temperature);
    all.top_k = top_k > 0 ? (uint32_t)top_k : 0;
    all.top_p = (float)stated_or(model, LW_KEY_TOP_P, all.top_p);
    all.min_p = (float)stated_or(model, LW_KEY_MIN_P, all.min_p);
    all.presence_penalty = (float)stated_or(model, LW_KEY_PRESENCE_PENALTY, all.presence_penalty);
    all.frequency_penalty = (float)stated_or(model, LW_KEY_FREQUENCY_PENALTY, all.frequency_penalty);
    all.repetition_penalty = stated_or(model, LW_KEY_REPETITION_PENALTY, all.repetition_penalty);
    return lw_write_info(sampling, &all, "lw_sampling");
}
