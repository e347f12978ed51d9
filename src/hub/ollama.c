#include "hub/ollama.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "formats/json.h"

#define PREFIX "ollama:"
#define USUAL_HOST "registry.ollama.ai/"
#define USUAL_NAMESPACE "library/"
#define MANIFESTS "/manifests/"
#define LAYER "application/vnd.ollama.image."
#define SERVICE_STORE "/usr/share/ollama/.ollama/models" /* where its installer for Linux puts it */

enum {
    MAX_MANIFEST_BYTES = 4 << 20,
    DIGEST_DIGITS = 64
};

typedef struct search {
    const char *name;
    char *wanted; /* host/namespace/model/tag */
    char *store;  /* the one that has it */
    char *manifest;
    char others[LW_ERROR_BYTES / 2]; /* the models that were seen instead, for the message */
} search;

bool lw_is_ollama_name(const char *text)
{
    return strncmp(text, PREFIX, strlen(PREFIX)) == 0;
}

static char *manifest_name(const char *name)
{
    size_t slashes = 0;
    const char *model = name;
    for (const char *at = name; (at = strchr(at, '/')); model = ++at) {
        slashes++;
    }
    const char *colon = strchr(model, ':');
    return lw_format("%s%s%.*s/%s", slashes < 2 ? USUAL_HOST : "", slashes < 1 ? USUAL_NAMESPACE : "",
                     (int)(colon ? (size_t)(colon - name) : strlen(name)), name,
                     colon ? colon + 1 : "latest");
}

static const char *without(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static void note_other(search *s, const char *manifest)
{
    const char *name = without(without(manifest, USUAL_HOST USUAL_NAMESPACE), USUAL_HOST);
    const char *slash = strrchr(name, '/');
    size_t used = strlen(s->others);
    (void)snprintf(s->others + used, sizeof s->others - used, "%s%.*s:%s", used > 0 ? ", " : "",
                   (int)(slash - name), name, slash + 1);
}

/* The store's name is no pattern, whatever is in it. */
static char *pattern_for(const char *store)
{
    static const char rest[] = MANIFESTS "*/*/*/*";
    char *pattern = lw_alloc(2 * strlen(store) + sizeof rest, 1);
    char *at = pattern;
    for (; pattern && *store; *at++ = *store++) {
        if (strchr("*?[\\", *store)) {
            *at++ = '\\';
        }
    }
    if (pattern) {
        memcpy(at, rest, sizeof rest);
    }
    return pattern;
}

/* Names are matched as Ollama matches them, in any case. So none is ever used as a path. */
static lw_status search_store(search *s, const char *store)
{
    if (access(store, R_OK | X_OK) != 0 && errno == EACCES) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s: %s; join the group that owns it, or set OLLAMA_MODELS", s->name,
                       store, strerror(errno));
    }
    char *pattern = pattern_for(store);
    if (!pattern) {
        return LW_ERROR_MEMORY;
    }
    glob_t found = {0};
    lw_status status = glob(pattern, 0, NULL, &found) == GLOB_NOSPACE
                           ? LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to list it", store)
                           : LW_OK;
    for (size_t i = 0; i < found.gl_pathc && status == LW_OK && !s->manifest; i++) {
        const char *own = strrchr(found.gl_pathv[i], '\0');
        for (size_t parts = 0; parts < 4; parts += *own == '/') {
            own--;
        }
        note_other(s, own + 1);
        if (strcasecmp(own + 1, s->wanted) == 0) {
            s->manifest = lw_format("%s", found.gl_pathv[i]);
            s->store = lw_format("%s", store);
            status = s->manifest && s->store ? LW_OK : LW_ERROR_MEMORY;
        }
    }
    globfree(&found);
    free(pattern);
    return status;
}

static lw_status search_stores(search *s)
{
    const char *chosen = getenv("OLLAMA_MODELS");
    const char *home = getenv("HOME");
    bool is_chosen = chosen && *chosen;
    char *first = is_chosen ? lw_format("%s", chosen) : lw_format("%s/.ollama/models", home ? home : "");
    lw_status status = first ? search_store(s, first) : LW_ERROR_MEMORY;
    if (status == LW_OK && !s->manifest && !is_chosen) {
        status = search_store(s, SERVICE_STORE);
    }
    if (status == LW_OK && !s->manifest) {
        status = LW_FAIL(LW_ERROR_IO, "%s is not in %s%s; pull it with Ollama, or set OLLAMA_MODELS%s%s",
                         s->name, first, is_chosen ? "" : " or " SERVICE_STORE,
                         *s->others ? ". Ollama has " : "", s->others);
    }
    free(first);
    return status;
}

/* The last one of a kind, or NULL. */
static const json_t *find_layer(const json_t *layers, const char *media_type)
{
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const char *type = json_string_value(json_object_get(json_array_get(layers, i), "mediaType"));
        found = type && strcmp(type, media_type) == 0 ? json_array_get(layers, i) : found;
    }
    return found;
}

static lw_status choose_blob(char **path, const search *s, const lw_json *manifest,
                             const lw_observer *observer)
{
    json_t *layers = NULL;
    LW_TRY(lw_json_array(&layers, manifest, "layers", LW_OPTIONAL));
    if (find_layer(layers, LAYER "adapter")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has a LoRA adapter, which is not supported; merge it into the weights", s->name);
    }
    const json_t *model = find_layer(layers, LAYER "model");
    if (!model) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has no GGUF file, as a cloud or an MLX model has none; pull another tag", s->name);
    }
    const char *digest = json_string_value(json_object_get(model, "digest"));
    const char *digits = digest ? without(digest, "sha256:") : "";
    if (strlen(digits) != DIGEST_DIGITS || strspn(digits, "0123456789abcdefABCDEF") != DIGEST_DIGITS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the model's digest is not a SHA-256; pull it again",
                       manifest->file);
    }
    if (find_layer(layers, LAYER "system") || find_layer(layers, LAYER "messages")) {
        lw_notify(observer, LW_NOTICE_NOTE,
                  "%s has a system prompt or messages in its Modelfile, which are not used; %s sets one",
                  s->name, lw_spell(observer, "system"));
    }
    *path = lw_format("%s/blobs/sha256-%s", s->store, digits);
    if (*path && access(*path, R_OK) != 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s: %s; pull it again", s->name, *path, strerror(errno));
    }
    return *path ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_ollama_find(char **path, const char *name, const lw_observer *observer)
{
    *path = NULL;
    search s = {.name = name, .wanted = manifest_name(name + strlen(PREFIX))};
    lw_json manifest = {0};
    lw_status status = s.wanted ? search_stores(&s) : LW_ERROR_MEMORY;
    status = status == LW_OK ? lw_json_load(&manifest, s.manifest, MAX_MANIFEST_BYTES) : status;
    status = status == LW_OK ? choose_blob(path, &s, &manifest, observer) : status;
    if (status != LW_OK) {
        free(*path);
        *path = NULL;
    }
    lw_json_free(&manifest);
    free(s.wanted);
    free(s.store);
    free(s.manifest);
    return status;
}
