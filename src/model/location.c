#include "model/location.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/folder.h"

#define WHAT_TO_PASS "pass a folder with " LW_CONFIG_NAME " and safetensors weights, or a .gguf file"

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

lw_status lw_refuse_folder(const char *folder, const char *lacks)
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
    if (lw_folder_has(folder, LW_CONFIG_NAME)) {
        lw_set_error("%s: one file of a model; pass its folder: %s", path, folder);
    } else {
        lw_set_error("%s: not a model; " WHAT_TO_PASS, path);
    }
    free(folder);
    return LW_ERROR_FORMAT;
}

lw_status lw_locate_model(lw_source *out, const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s; " WHAT_TO_PASS, path, strerror(errno));
    }
    if (S_ISDIR(about.st_mode)) {
        *out = LW_SOURCE_FOLDER;
        return lw_folder_has(path, LW_CONFIG_NAME) ? LW_OK : lw_refuse_folder(path, LW_CONFIG_NAME);
    }
    bool gguf = false;
    LW_TRY(is_meant_as_gguf(&gguf, path));
    *out = LW_SOURCE_GGUF;
    return gguf ? LW_OK : refuse_file(path);
}
