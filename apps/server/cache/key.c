#include "server/cache/key.h"

#include <endian.h>

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/error.h"
#include "model/model.h"

enum {
    HAS_RECALL = 256
};

/* What is hashed is part of the disk cache's format; see docs/formats.md. */
typedef struct hasher {
    EVP_MD_CTX *running;
    EVP_MD_CTX *copy;
    bool sound;
    size_t position;
    size_t event;
    uint64_t slots;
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

static void hash_tokens(hasher *h, const lw_prompt *prompt, size_t end)
{
    while (h->position < end) {
        uint32_t stored[LW_BLOCK];
        size_t count = lw_min(LW_COUNT(stored), end - h->position);
        for (size_t i = 0; i < count; i++) {
            stored[i] = htole32((uint32_t)prompt->tokens[h->position++]);
        }
        hash_bytes(h, stored, count * sizeof *stored);
    }
}

/* What a question brings back depends on the slots, and on the release. */
static uint64_t detail_of(const hasher *h, const lw_event *event)
{
    return lw_event_shows(event) ? (uint64_t)LW_RECALL_VERSION << 40 | h->slots << 8 | event->asking
                                 : event->first_line;
}

static void hash_until(hasher *h, const lw_prompt *prompt, size_t end)
{
    for (; h->event < prompt->events.count && prompt->events.items[h->event].position < end; h->event++) {
        const lw_event *event = &prompt->events.items[h->event].event;
        hash_tokens(h, prompt, prompt->events.items[h->event].position);
        const uint64_t heading[] = {UINT64_MAX /* no token */, event->kind, detail_of(h, event),
                                    event->length};
        hash_numbers(h, heading, LW_COUNT(heading));
        hash_bytes(h, event->text, event->length);
    }
    hash_tokens(h, prompt, end);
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

lw_status server_keys_digest(server_key *keys, size_t count, const lw_prompt *prompt,
                             const server_tenant *tenant, const lw_model *model)
{
    lw_stream_info shape = LW_STREAM_INFO_INIT;
    LW_TRY(lw_stream_plan(&shape, model, &prompt->options, 0));
    const uint64_t settings[] = {lw_model_fingerprint(model),
                                 shape.attention,
                                 shape.window,
                                 shape.cells,
                                 shape.horizon,
                                 shape.guide_bytes > 0,
                                 shape.pinned,
                                 shape.recall_slots > 0 ? HAS_RECALL : 0,
                                 shape.recall_slots > 0 ? prompt->options.recall->tape_limit : 0};

    hasher h = {.running = EVP_MD_CTX_new(), .copy = EVP_MD_CTX_new(), .slots = shape.recall_slots};
    h.sound = h.running && h.copy && EVP_DigestInit_ex(h.running, EVP_sha256(), NULL);
    hash_numbers(&h, settings, LW_COUNT(settings));
    for (server_key *key = keys; key < keys + count; key++) {
        hash_until(&h, prompt, key->position);
        h.sound = h.sound && EVP_MD_CTX_copy_ex(h.copy, h.running) &&
                  EVP_DigestFinal_ex(h.copy, key->digest, NULL) && bind_to_tenant(key, tenant);
    }
    EVP_MD_CTX_free(h.running);
    EVP_MD_CTX_free(h.copy);
    return h.sound ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "cannot compute the digest of a prompt");
}
