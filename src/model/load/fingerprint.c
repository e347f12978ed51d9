#include "model/load/fingerprint.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

enum {
    SAMPLES = 4,
    SAMPLE_BYTES = 1024,
    PLACE_BYTES = 96
};

/* By names, since the numbers of roles and types may change. */
uint64_t lw_fingerprint_seed(lw_role role, size_t layer, lw_type type)
{
    char place[PLACE_BYTES];
    (void)snprintf(place, sizeof place, "%zu %s %s", role < LW_LAYER_ROLES ? layer : 0,
                   lw_role_traits_of(role)->names[LW_SOURCE_GGUF], lw_traits(type).name);
    return XXH3_64bits(place, strlen(place));
}

/* libxxhash's _dispatch() form is faster by itself, but it doubled the time that a load takes. */
uint64_t lw_fingerprint_row(const void *stored, size_t bytes, uint64_t seed, size_t row)
{
    return XXH3_64bits_withSeed(stored, bytes, seed + row);
}

static void add_number(XXH3_state_t *hash, uint64_t number)
{
    uint64_t stored = htole64(number);
    XXH3_64bits_update(hash, &stored, sizeof stored);
}

static void add_string(XXH3_state_t *hash, const char *text, size_t length)
{
    add_number(hash, length);
    XXH3_64bits_update(hash, text, length);
}

static void add_layer(XXH3_state_t *hash, const lw_config *config, size_t layer)
{
    lw_layer_kind kind = config->layer_kinds[layer];
    if (kind == LW_LAYER_DELTA) {
        const lw_delta_shape *delta = &config->delta;
        const uint32_t counts[] = {delta->key_heads,  delta->value_heads, delta->key_size,
                                   delta->value_size, delta->taps,        delta->tiled};
        for (size_t i = 0; i < LW_COUNT(counts); i++) {
            add_number(hash, counts[i]);
        }
        return;
    }
    const lw_attention_config *attention = &config->attention[kind];
    add_number(hash, kind == LW_LAYER_SLIDING ? config->sliding_window : 0);
    if (config->unrotated[layer]) {
        add_number(hash, lw_float_bits(config->unrotated_query_scale));
        return;
    }
    add_number(hash, lw_float_bits(attention->query_scale));
    if (attention->gains.still > 0 || attention->gains.period > 0) {
        add_number(hash, lw_float_bits(attention->gains.still));
        add_number(hash, lw_float_bits(attention->gains.growth));
        add_number(hash, attention->gains.period);
    }
    for (size_t pair = 0; pair < lw_head_size_of(config, kind) / 2; pair++) {
        /* A long double's last bits depend on the CPU. */
        add_number(hash, lw_float_bits((float)attention->frequencies[pair]));
    }
}

static void add_config(XXH3_state_t *hash, const lw_config *config)
{
    const size_t counts[] = {config->layers, config->hidden,         config->feed_forward,
                             config->heads,  config->kv_heads,       config->head_size,
                             config->vocab,  config->trained_length, config->gelu};
    const float factors[] = {config->norm_epsilon, config->embedding_scale, config->score_cap,
                             config->logit_cap};
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        add_number(hash, counts[i]);
    }
    for (size_t i = 0; i < LW_COUNT(factors); i++) {
        add_number(hash, lw_float_bits(factors[i]));
    }
    for (size_t layer = 0; layer < config->layers; layer++) {
        add_layer(hash, config, layer);
    }
    if (lw_has_uneven_layers(config)) {
        const size_t more[] = {config->sliding_head_size, config->sliding_kv_heads,
                               config->sharing_layers,    config->doubles_feed_forward,
                               config->keys_are_values,   config->layer_input_size};
        for (size_t i = 0; i < LW_COUNT(more); i++) {
            add_number(hash, more[i]);
        }
    }
    if (config->logit_divisor > 0) {
        add_number(hash, lw_float_bits(config->logit_divisor));
    }
}

static void add_vocabulary(XXH3_state_t *hash, const lw_vocabulary *vocabulary)
{
    for (lw_token token = 0; lw_vocabulary_holds(vocabulary, token); token++) {
        lw_string bytes = lw_vocabulary_bytes(vocabulary, token);
        add_string(hash, bytes.text, bytes.length);
    }
}

/* The samples are evenly spaced, from its start to its end. */
static lw_status sample_tensor(uint64_t *out, const lw_tensor *tensor)
{
    uint8_t samples[SAMPLES * SAMPLE_BYTES];
    uint64_t bytes = lw_tensor_bytes(tensor);
    size_t each = lw_min(bytes, SAMPLE_BYTES);
    for (size_t i = 0; i < SAMPLES; i++) {
        uint64_t offset = (bytes - each) * i / (SAMPLES - 1);
        LW_TRY(lw_file_read(samples + i * each, tensor->file, tensor->offset + offset, each));
    }
    *out = XXH3_64bits(samples, SAMPLES * each);
    return LW_OK;
}

static lw_status sample_tensors(lw_fingerprint *out, const lw_model_files *files)
{
    for (lw_role role = 0; role < LW_ROLES; role++) {
        size_t layers = role < LW_LAYER_ROLES ? lw_model_files_config(files)->layers : 1;
        for (size_t layer = 0; layer < layers; layer++) {
            const lw_tensor *tensor = lw_model_files_tensor(files, role, layer);
            if (!tensor) {
                continue;
            }
            uint64_t digest = 0;
            LW_TRY(sample_tensor(&digest, tensor));
            out->samples += digest * (2 * layer + 1);
            out->placed_samples +=
                XXH3_64bits_withSeed(&digest, sizeof digest, lw_fingerprint_seed(role, layer, tensor->type));
        }
    }
    return LW_OK;
}

lw_status lw_fingerprint_take(lw_fingerprint *out, const lw_model_files *files, const lw_tokenizer *tokenizer,
                              lw_weights weights)
{
    static const char *const conversions[] = {[LW_WEIGHTS_Q8_0] = "q8_0",
                                              [LW_WEIGHTS_F32] = "f32",
                                              [LW_WEIGHTS_BF16] = "bf16",
                                              [LW_WEIGHTS_Q4_0] = "q4_0"};
    *out = (lw_fingerprint){.conversion = lw_model_files_is_gguf(files) ? "gguf" : conversions[weights]};
    LW_TRY(sample_tensors(out, files));

    XXH3_state_t *hash = XXH3_createState();
    if (!hash) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the model's fingerprint");
    }
    XXH3_64bits_reset(hash);
    add_config(hash, lw_model_files_config(files));
    out->config = XXH3_64bits_digest(hash);

    XXH3_64bits_reset(hash);
    add_vocabulary(hash, &tokenizer->vocabulary);
    out->vocabulary = XXH3_64bits_digest(hash);

    add_number(hash, out->config);
    add_number(hash, out->samples);
    add_string(hash, out->conversion, strlen(out->conversion));
    out->label = XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
    return LW_OK;
}
