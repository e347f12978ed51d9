#include "server/script.h"

#include <endian.h>
#include <stdlib.h>

#include <longwave/recall.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/array.h"
#include "base/error.h"
#include "model/model.h"

enum {
    ALLOCATION_BYTES = 32 /* that a block takes beyond its size, at most */
};

void server_script_free(server_script *script)
{
    for (size_t i = 0; i < script->cue_count; i++) {
        free(script->cues[i].text);
    }
    free(script->cues);
    free(script->tokens);
    *script = (server_script){0};
}

lw_status server_script_add(server_script *script, const lw_token *tokens, size_t count)
{
    LW_TRY(lw_meter_take(script->meter, count * sizeof *tokens)); /* spare room is not resident */
    LW_TRY(LW_RESERVE(script->tokens, script->capacity, script->count + count));
    memcpy(script->tokens + script->count, tokens, count * sizeof *tokens);
    script->count += count;
    return LW_OK;
}

lw_status server_script_take(void *script, const lw_token *tokens, size_t count)
{
    return server_script_add(script, tokens, count);
}

lw_status server_script_cue(server_script *script, server_cue cue, const char *text)
{
    LW_TRY(lw_meter_take(script->meter, sizeof cue + cue.length + ALLOCATION_BYTES));
    LW_TRY(LW_RESERVE(script->cues, script->cue_capacity, script->cue_count + 1));
    cue.text = lw_alloc(cue.length + 1, 1);
    if (!cue.text) {
        return LW_ERROR_MEMORY;
    }
    memcpy(cue.text, text, cue.length);

    size_t at = script->cue_count++;
    for (; at > 0 && script->cues[at - 1].position > cue.position; at--) {
        script->cues[at] = script->cues[at - 1];
    }
    script->cues[at] = cue;
    return LW_OK;
}

/* What is hashed is part of the pool folder's format; see docs/formats.md. */
typedef struct hasher {
    EVP_MD_CTX *running;
    EVP_MD_CTX *copy;
    bool sound;
    size_t position;
    size_t cue;
} hasher;

static void hash_bytes(hasher *h, const void *bytes, size_t length)
{
    h->sound = h->sound && EVP_DigestUpdate(h->running, bytes, length);
}

static void hash_numbers(hasher *h, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t stored = htole64(numbers[i]);
        hash_bytes(h, &stored, sizeof stored);
    }
}

static void hash_tokens(hasher *h, const server_script *script, size_t end)
{
    while (h->position < end) {
        uint32_t stored[LW_BLOCK];
        size_t count = lw_min(LW_COUNT(stored), end - h->position);
        for (size_t i = 0; i < count; i++) {
            stored[i] = htole32((uint32_t)script->tokens[h->position++]);
        }
        hash_bytes(h, stored, count * sizeof *stored);
    }
}

static void hash_until(hasher *h, const server_script *script, size_t end)
{
    for (; h->cue < script->cue_count && script->cues[h->cue].position < end; h->cue++) {
        const server_cue *cue = &script->cues[h->cue];
        hash_tokens(h, script, cue->position);
        const uint64_t heading[] = {UINT64_MAX /* no token */, cue->kind, cue->first_line, cue->length};
        hash_numbers(h, heading, LW_COUNT(heading));
        hash_bytes(h, cue->text, cue->length);
    }
    hash_tokens(h, script, end);
}

/* From the digest that the key would have on a server with no API key. */
static bool bind_to_tenant(server_key *key, const server_tenant *tenant)
{
    memcpy(key->alias, key->digest, sizeof key->alias);
    if (tenant->tenancy != SERVER_NO_KEY && !HMAC(EVP_sha256(), tenant->secret, sizeof tenant->secret,
                                                  key->alias, sizeof key->alias, key->digest, NULL)) {
        return false;
    }
    if (tenant->tenancy != SERVER_ONLY_KEY) {
        memcpy(key->alias, key->digest, sizeof key->alias);
    }
    return true;
}

lw_status server_script_digest(server_key *keys, size_t count, const server_script *script,
                               const lw_model *model)
{
    lw_stream_info shape = LW_STREAM_INFO_INIT;
    LW_TRY(lw_stream_plan(&shape, model, &script->options, 0));
    const uint64_t settings[] = {lw_model_fingerprint(model),
                                 shape.attention,
                                 shape.window,
                                 shape.cells,
                                 shape.horizon,
                                 shape.guide_bytes > 0,
                                 shape.pinned,
                                 shape.recall_slots,
                                 shape.recall_slots > 0 ? script->options.recall->tape_limit : 0};

    hasher h = {.running = EVP_MD_CTX_new(), .copy = EVP_MD_CTX_new()};
    h.sound = h.running && h.copy && EVP_DigestInit_ex(h.running, EVP_sha256(), NULL);
    hash_numbers(&h, settings, LW_COUNT(settings));
    for (server_key *key = keys; key < keys + count; key++) {
        hash_until(&h, script, key->position);
        h.sound = h.sound && EVP_MD_CTX_copy_ex(h.copy, h.running) &&
                  EVP_DigestFinal_ex(h.copy, key->digest, NULL) && bind_to_tenant(key, &script->tenant);
    }
    EVP_MD_CTX_free(h.running);
    EVP_MD_CTX_free(h.copy);
    return h.sound ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "cannot compute the digest of a prompt");
}
