#include "model/load/files.h"

#include <assert.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/folder.h"
#include "formats/safetensors.h"
#include "model/config/keys.h"
#include "model/config/read.h"
#include "model/families/family.h"

#define CONFIG_NAME "config.json"
#define WHAT_TO_PASS "pass a folder with " CONFIG_NAME " and safetensors weights, or a .gguf file"

/* Succeeds if the folder has no pickle. */
static lw_status refuse_pickles(const char *folder)
{
    static const char *const patterns[] = {"pytorch_model*.bin", "*.pth", "*.pt"};
    for (size_t i = 0; i < LW_COUNT(patterns); i++) {
        char *name = NULL;
        LW_TRY(lw_folder_first(&name, folder, patterns[i]));
        if (name) {
            lw_set_error("%s: the weights are a pickle (%s), which is not supported; convert them to "
                         "safetensors with transformers' save_pretrained()",
                         folder, name);
            free(name);
            return LW_ERROR_UNSUPPORTED;
        }
    }
    return LW_OK;
}

/* Fails for a folder that `lacks` something, and names what it holds instead. */
static lw_status refuse_folder(const char *folder, const char *lacks)
{
    char *name = NULL;
    LW_TRY(lw_folder_first(&name, folder, "*.gguf"));
    if (name) {
        lw_set_error("%s: no %s here; to run a GGUF file, pass the file itself: %s/%s", folder, lacks, folder,
                     name);
        free(name);
        return LW_ERROR_FORMAT;
    }
    LW_TRY(lw_folder_first(&name, folder, "*.safetensors"));
    if (!name) {
        LW_TRY(refuse_pickles(folder));
    }
    free(name);
    return LW_FAIL(LW_ERROR_FORMAT, "%s: no %s here; " WHAT_TO_PASS, folder, lacks);
}

/* The name alone is not enough: caches store files under their checksums. */
static lw_status is_meant_as_gguf(bool *out, const char *path)
{
    char magic[4] = {0};
    lw_file *file = NULL;
    LW_TRY(lw_file_open(&file, path));
    lw_status status = lw_file_read(magic, file, 0, lw_min(file->size, sizeof magic));
    lw_file_close(file);

    const char *extension = strrchr(path, '.');
    *out = memcmp(magic, "GGUF", sizeof magic) == 0 || (extension && strcasecmp(extension, ".gguf") == 0);
    return status;
}

static lw_status refuse_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? lw_format("%.*s", (int)lw_max((size_t)(slash - path), 1), path) : lw_format(".");
    if (!folder) {
        return LW_ERROR_MEMORY;
    }
    if (lw_folder_has(folder, CONFIG_NAME)) {
        lw_set_error("%s: one file of a model; pass its folder: %s", path, folder);
    } else {
        lw_set_error("%s: not a model; " WHAT_TO_PASS, path);
    }
    free(folder);
    return LW_ERROR_FORMAT;
}

/* Succeeds for a folder with a config, and for a file that is meant to be GGUF. */
static lw_status locate(lw_source *out, const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s; " WHAT_TO_PASS, path, strerror(errno));
    }
    if (S_ISDIR(about.st_mode)) {
        *out = LW_SOURCE_FOLDER;
        return lw_folder_has(path, CONFIG_NAME) ? LW_OK : refuse_folder(path, CONFIG_NAME);
    }
    bool gguf = false;
    LW_TRY(is_meant_as_gguf(&gguf, path));
    *out = LW_SOURCE_GGUF;
    return gguf ? LW_OK : refuse_file(path);
}

/* What comes before a role's name. In a layer, its number and a dot follow the prefix. */
typedef struct prefixes {
    const char *layer;
    const char *body;
    const char *head;
} prefixes;

static const prefixes gguf_prefixes = {"blk.", "", ""};

/* A text model; a multimodal one as it is published; the same as transformers holds it, which trainers save.
 */
static const prefixes folder_prefixes[] = {
    {"model.layers.", "model.", ""},
    {"language_model.model.layers.", "language_model.model.", "language_model."},
    {"model.language_model.layers.", "model.language_model.", ""},
};

struct lw_model_files {
    lw_source source;
    const prefixes *prefixes;
    const lw_family *family;
    lw_config config;
    lw_gguf *gguf;
    lw_safetensors splits;
    lw_tensors tensors;
    lw_tensor stand_ins[LW_ROLES]; /* what is handed out when no weight files are open */
};

typedef struct tensor_name {
    char text[LW_MAX_NAME_BYTES + 1];
} tensor_name;

static tensor_name name_of(const lw_model_files *files, lw_role role, size_t layer)
{
    const prefixes *before = files->prefixes;
    const char *own = lw_role_name(&files->config, role, role < LW_LAYER_ROLES ? layer : 0, files->source);
    tensor_name name;
    if (role < LW_LAYER_ROLES) {
        (void)snprintf(name.text, sizeof name.text, "%s%zu.%s", before->layer, layer, own);
    } else {
        (void)snprintf(name.text, sizeof name.text, "%s%s",
                       role == LW_ROLE_HEAD ? before->head : before->body, own);
    }
    return name;
}

static const lw_tensor *find_stored(const lw_model_files *files, lw_role role, size_t layer)
{
    tensor_name name = name_of(files, role, layer);
    const lw_tensor *tensor = lw_tensors_find(&files->tensors, name.text);
    if (!tensor && role == LW_ROLE_DELTA_BIAS && files->source == LW_SOURCE_GGUF) {
        *strrchr(name.text, '.') = '\0'; /* as some of Ollama's files call it */
        return lw_tensors_find(&files->tensors, name.text);
    }
    return tensor;
}

static lw_tensor shape_of(const lw_config *config, lw_role role, size_t layer)
{
    const lw_role_traits *traits = lw_role_traits_of(role);
    return (lw_tensor){.rank = traits->kind == LW_KIND_MATRIX ? 2 : 1,
                       .rows = lw_role_place_in(config, role, layer).tensor_rows,
                       .columns = lw_axis_length(config, traits->columns, layer)};
}

/* In a tied model, whichever of the two is stored serves as both. NULL if the tensor is missing. */
static const lw_tensor *find_serving(const lw_model_files *files, lw_role role, size_t layer)
{
    if (files->config.tied && (role == LW_ROLE_EMBEDDING || role == LW_ROLE_HEAD)) {
        const lw_tensor *embedding = find_stored(files, LW_ROLE_EMBEDDING, 0);
        return embedding ? embedding : find_stored(files, LW_ROLE_HEAD, 0);
    }
    return find_stored(files, role, layer);
}

static lw_status check_role(const lw_model_files *files, const char *path, lw_role role, size_t layer)
{
    const lw_tensor *tensor = find_serving(files, role, layer);
    if (!tensor) {
        tensor_name name = name_of(files, role, layer);
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s is missing%s", path, name.text,
                       role == LW_ROLE_HEAD ? ", and tie_word_embeddings is not set" : "");
    }
    lw_tensor wanted = shape_of(&files->config, role, layer);
    bool is_deep = tensor->rank > 2 && lw_role_traits_of(role)->kind != LW_KIND_FILTER;
    if (tensor->rows != wanted.rows || tensor->columns != wanted.columns || is_deep) {
        return LW_FAIL(
            LW_ERROR_FORMAT, "%s: tensor %s (%s) is %zu x %zu%s, but the config calls for %zu x %zu",
            tensor->file->path, tensor->name, lw_traits(tensor->type).name, tensor->rows, tensor->columns,
            is_deep ? " in more than 2 dimensions" : "", wanted.rows, wanted.columns);
    }
    return LW_OK;
}

/* The layer that a name belongs to, or SIZE_MAX. */
static size_t layer_in_name(const lw_model_files *files, const char *name)
{
    const char *prefix = files->prefixes->layer;
    size_t length = strlen(prefix);
    bool numbered = strncmp(name, prefix, length) == 0 && name[length] >= '0' && name[length] <= '9';
    return numbered ? strtoul(name + length, NULL, 10) : SIZE_MAX;
}

static bool is_called(const lw_tensor *tensor, const char *pattern)
{
    return fnmatch(pattern, tensor->name, 0) == 0;
}

static bool may_have_no_role(const lw_model_files *files, const lw_tensor *tensor)
{
    if (is_called(tensor, "mtp.*") || is_called(tensor, "model.mtp.*")) {
        return true; /* it only drafts */
    }
    if (files->source == LW_SOURCE_GGUF) {
        bool of_longrope = files->family->gguf_has_longrope && is_called(tensor, "rope_factors_*.weight");
        /* Ollama keeps a model's other towers in the same file. */
        return is_called(tensor, "rope_freqs.weight") || of_longrope || is_called(tensor, "v.*") ||
               is_called(tensor, "mm.*") || is_called(tensor, "a.*") ||
               is_called(tensor, "model.vision_tower.*");
    }
    bool of_images = is_called(tensor, "*vision_tower.*") || is_called(tensor, "*multi_modal_projector.*") ||
                     is_called(tensor, "*visual.*") || is_called(tensor, "*audio_tower.*") ||
                     is_called(tensor, "*embed_vision.*") || is_called(tensor, "*embed_audio.*") ||
                     is_called(tensor, "*vision_embedder.*");
    /* Old models' files hold RoPE's frequencies, which transformers too works out anew. */
    return is_called(tensor, "*.rotary_emb.inv_freq") ||
           (of_images && files->family->wrapping != LW_TEXT_ONLY);
}

/* A tensor that played no part here would have played one in training, so leaving it out changes results. */
static lw_status check_has_role(const lw_model_files *files, const lw_tensor *tensor)
{
    const char *file = tensor->file->path;
    size_t layer = layer_in_name(files, tensor->name);
    if (layer != SIZE_MAX && layer >= files->config.layers) {
        if (layer - files->config.layers < files->config.drafting_layers) {
            return LW_OK;
        }
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s lies past the %zu layers of the config", file,
                       tensor->name, files->config.layers);
    }
    for (int role = layer == SIZE_MAX ? LW_LAYER_ROLES : 0; role < LW_ROLES; role++) {
        size_t own = role < LW_LAYER_ROLES ? layer : 0;
        /* A layer that shares another's keys may still have the tensors for its own. */
        size_t like = lw_describe_layer(&files->config, own).source;
        if (lw_has_role(&files->config, (lw_role)role, like) &&
            find_stored(files, (lw_role)role, own) == tensor) {
            return LW_OK;
        }
    }
    if (may_have_no_role(files, tensor)) {
        return LW_OK;
    }
    if (is_called(tensor, "*_exps.*") || is_called(tensor, "*.experts.*")) {
        return lw_config_refuse_experts(file, tensor->name);
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: tensor %s is no part of the %s model that the config describes",
                   file, tensor->name, files->config.family);
}

static lw_status check_tensors(const lw_model_files *files, const char *path)
{
    for (size_t i = 0; i < files->tensors.count; i++) {
        LW_TRY(check_has_role(files, &files->tensors.items[i]));
    }
    for (int role = 0; role < LW_ROLES; role++) {
        size_t layers = role < LW_LAYER_ROLES ? files->config.layers : 1;
        for (size_t layer = 0; layer < layers; layer++) {
            bool is_there = lw_has_role(&files->config, (lw_role)role, layer);
            LW_TRY(is_there ? check_role(files, path, (lw_role)role, layer) : LW_OK);
        }
    }
    return LW_OK;
}

/* Fine-tuning can train the head on its own and leave the config saying "tied". As in transformers, two
 * stored tensors that differ are then both used. */
static lw_status untie_if_different(lw_model_files *files)
{
    const lw_tensor *embedding = find_stored(files, LW_ROLE_EMBEDDING, 0);
    const lw_tensor *head = find_stored(files, LW_ROLE_HEAD, 0);
    if (!files->config.tied || !embedding || !head) {
        return LW_OK;
    }
    return lw_tensors_equal(&files->config.tied, embedding, head);
}

static void make_stand_ins(lw_model_files *files)
{
    static char no_name[] = "";
    for (int role = 0; role < LW_ROLES; role++) {
        files->stand_ins[role] = shape_of(&files->config, (lw_role)role, 0);
        files->stand_ins[role].name = no_name;
    }
}

/* Leaves a text model's if none fits, for the message. */
static void find_prefixes(lw_model_files *files)
{
    for (size_t i = LW_COUNT(folder_prefixes); i-- > 0;) {
        files->prefixes = &folder_prefixes[i];
        if (find_stored(files, LW_ROLE_FINAL_NORM, 0)) {
            return;
        }
    }
}

static lw_status open_folder(lw_model_files *files, const char *folder, bool config_only)
{
    char *path = lw_format("%s/" CONFIG_NAME, folder);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_config_from_json(&files->config, &files->family, path);
    free(path);
    LW_TRY(status);
    if (config_only) {
        make_stand_ins(files);
        return LW_OK;
    }

    LW_TRY(lw_safetensors_open(&files->splits, &files->tensors, folder));
    if (files->splits.count == 0) {
        return refuse_folder(folder, "model.safetensors");
    }
    find_prefixes(files);
    LW_TRY(untie_if_different(files));
    return check_tensors(files, folder);
}

/* GGUF has no keys for them. */
static void find_biases(lw_model_files *files)
{
    for (int role = 0; role < LW_LAYER_ROLES; role++) {
        const lw_role_traits *traits = lw_role_traits_of((lw_role)role);
        if (traits->kind == LW_KIND_BIAS && find_stored(files, (lw_role)role, 0)) {
            files->config.extras |= traits->extra;
        }
    }
}

/* In its first full layer. */
static bool lacks_values(const lw_model_files *files)
{
    const uint8_t *kinds = files->config.layer_kinds;
    const uint8_t *full = memchr(kinds, LW_LAYER_FULL, files->config.layers);
    return full && !find_stored(files, LW_ROLE_VALUE, (size_t)(full - kinds));
}

/* Newer converters join some of a delta net's tensors. */
static void find_fusions(lw_model_files *files)
{
    for (size_t i = 0; i < files->tensors.count && files->config.delta.taps > 0; i++) {
        const lw_tensor *tensor = &files->tensors.items[i];
        files->config.fusions |= is_called(tensor, "blk.*.attn_qkv_gate.weight") ? LW_FUSED_DELTA_INPUTS : 0;
        files->config.fusions |= is_called(tensor, "blk.*.ssm_beta_alpha.weight") ? LW_FUSED_DELTA_RATES : 0;
    }
}

/* NULL if there are none. LongRoPE has two sets, of which config/rope.c explains the choice. */
static lw_status find_rope_divisors(const lw_tensor **out, const lw_model_files *files)
{
    double original_length = 0;
    LW_TRY(lw_gguf_key_number(&original_length, files->gguf, "rope.scaling.original_context_length",
                              (lw_range){0, LW_RANGE_LENGTH.most}));
    bool is_long = (double)files->config.trained_length > original_length;
    *out =
        lw_tensors_find(&files->tensors, is_long ? "rope_factors_long.weight" : "rope_factors_short.weight");
    *out = *out && files->family->gguf_has_longrope ? *out
                                                    : lw_tensors_find(&files->tensors, "rope_freqs.weight");
    return LW_OK;
}

static lw_status open_gguf(lw_model_files *files, const char *path)
{
    lw_config *config = &files->config;
    LW_TRY(lw_gguf_open(&files->gguf, path));
    LW_TRY(lw_config_from_gguf(config, &files->family, files->gguf));
    LW_TRY(lw_gguf_tensors(&files->tensors, files->gguf));
    if (files->tensors.count == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the file holds no weights", path);
    }

    const lw_tensor *divisors = NULL;
    LW_TRY(find_rope_divisors(&divisors, files));
    if (divisors && lw_tensor_is_in_file(divisors)) { /* only a description can lack it */
        LW_TRY(lw_config_slow_rope(config, divisors));
    }
    files->prefixes = &gguf_prefixes;
    find_biases(files);
    find_fusions(files);
    config->keys_are_values = config->extras & LW_VALUE_NORM && lacks_values(files);
    config->tied = !find_stored(files, LW_ROLE_HEAD, 0);
    const lw_tensor *embedding = find_stored(files, LW_ROLE_EMBEDDING, 0);
    if (embedding && (embedding->rows == 0 || embedding->rows > LW_MAX_VOCAB)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s has %zu rows, but must have from 1 to %d", path,
                       embedding->name, embedding->rows, LW_MAX_VOCAB);
    }
    config->vocab = embedding ? embedding->rows : 0;
    return check_tensors(files, path);
}

lw_status lw_model_files_open(lw_model_files **out, const char *path, bool config_only)
{
    *out = NULL;
    lw_source source = LW_SOURCE_FOLDER;
    LW_TRY(locate(&source, path));
    lw_model_files *files = lw_alloc(1, sizeof *files);
    if (!files) {
        return LW_ERROR_MEMORY;
    }
    files->source = source;
    files->tensors.headers_only = config_only;
    lw_status status =
        source == LW_SOURCE_GGUF ? open_gguf(files, path) : open_folder(files, path, config_only);
    if (status != LW_OK) {
        lw_model_files_close(files);
        return status;
    }
    *out = files;
    return LW_OK;
}

void lw_model_files_close(lw_model_files *files)
{
    if (!files) {
        return;
    }
    lw_tensors_free(&files->tensors);
    lw_safetensors_close(&files->splits);
    lw_gguf_close(files->gguf);
    free(files);
}

const lw_config *lw_model_files_config(const lw_model_files *files)
{
    return &files->config;
}

bool lw_model_files_is_gguf(const lw_model_files *files)
{
    return files->source == LW_SOURCE_GGUF;
}

const lw_gguf *lw_model_files_gguf(const lw_model_files *files)
{
    return files->gguf;
}

bool lw_model_files_interleaves_pairs(const lw_model_files *files)
{
    return lw_model_files_is_gguf(files) && files->family->gguf_interleaves_pairs;
}

float lw_model_files_norm_offset(const lw_model_files *files)
{
    return !lw_model_files_is_gguf(files) && files->family->folder_norms_lack_one ? 1 : 0;
}

const lw_tensor *lw_model_files_tensor(const lw_model_files *files, lw_role role, size_t layer)
{
    assert(role < LW_ROLES && (role >= LW_LAYER_ROLES || layer < files->config.layers));
    layer = role < LW_LAYER_ROLES ? layer : 0;
    if (!lw_has_role(&files->config, role, layer)) {
        return NULL;
    }
    if (files->tensors.count > 0) {
        return find_serving(files, role, layer);
    }
    return &files->stand_ins[role == LW_ROLE_HEAD && files->config.tied ? LW_ROLE_EMBEDDING : role];
}
