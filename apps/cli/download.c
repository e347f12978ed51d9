#include "download.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "console.h"
#include "signals.h"
#include "wording.h"

#define SNAPSHOTS "/snapshots/" /* in the cache, a commit follows */

static bool on_progress(void *user, const char *file, uint64_t done, uint64_t total)
{
    cli_phrase *current = user;
    cli_phrase task = cli_format("downloading %s", file ? file : "");
    if (strcmp(task.text, current->text) != 0) {
        cli_progress_end();
        *current = task;
    }
    cli_phrase detail = cli_bytes(done);
    if (total > 0) {
        detail = cli_format("%s of %s", detail.text, cli_bytes(total).text);
    }
    cli_progress(task.text, done, total, detail.text);
    return !cli_interrupted();
}

static void on_note(void *user, const char *line)
{
    (void)user;
    cli_note("%s", line);
}

bool cli_is_hub_name(const char *text)
{
    const char *extension = strrchr(text, '.');
    bool is_file = extension && strcasecmp(extension, ".gguf") == 0 && !strchr(text, ':');
    return !is_file && strspn(text, "./~") == 0 && lw_hub_is_name(text);
}

lw_status cli_download(char **path, const char *name, lw_hub_options options)
{
    cli_phrase current = {""};
    options.on_progress = on_progress;
    options.on_note = on_note;
    options.user = &current;
    lw_status status = lw_hub_fetch(path, name, &options);
    cli_progress_end();
    return status;
}

lw_status cli_locate(char **path, const cli_settings *settings, lw_hub_parts parts)
{
    *path = NULL;
    const char *model = settings->model;
    if (access(model, F_OK) == 0) {
        if (cli_given(settings, CLI_REVISION)) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "--revision is for a model on the hub, but %s is on this machine", model);
        }
        *path = lw_format("%s", model);
        return *path ? LW_OK : LW_ERROR_MEMORY;
    }
    const char *reason = strerror(errno);
    if (cli_is_hub_name(model)) {
        return cli_download(path, model, (lw_hub_options){.parts = parts, .revision = settings->revision});
    }
    return LW_FAIL(LW_ERROR_IO, "%s: %s; a model is a folder, a .gguf file or a hub name (org/name)", model,
                   reason);
}

lw_status cli_load_tokenizer(lw_tokenizer **out, const cli_settings *settings)
{
    *out = NULL;
    char *path = NULL;
    LW_TRY(cli_locate(&path, settings, LW_HUB_TOKENIZER));
    lw_status status = lw_tokenizer_load(out, path);
    free(path);
    return status;
}

/* A file keeps its own name, though it be a link: the parts of a GGUF model are found by theirs. */
static lw_status make_absolute(char **out, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = "";
    if (!lw_is_folder(path)) {
        name = slash ? slash + 1 : path;
    }
    char *folder = lw_format("%.*s%s", (int)(strlen(path) - strlen(name)), path, *name ? "." : "");
    char *resolved = folder ? realpath(folder, NULL) : NULL;
    *out = resolved ? lw_format("%s%s%s", resolved, *name ? "/" : "", name) : lw_format("%s", path);
    free(resolved);
    free(folder);
    return *out ? LW_OK : LW_ERROR_MEMORY;
}

lw_status cli_pin_model(char **name, char **revision, const cli_settings *settings)
{
    *revision = NULL;
    if (access(settings->model, F_OK) == 0) {
        return make_absolute(name, settings->model);
    }
    char *path = NULL;
    LW_TRY(cli_locate(&path, settings, LW_HUB_ALL));
    const char *repository = strstr(path, "/models--");
    const char *commit = repository ? strstr(repository, SNAPSHOTS) : NULL;
    commit = commit ? commit + strlen(SNAPSHOTS) : NULL;
    *revision =
        commit ? lw_format("%.*s", (int)strcspn(commit, "/"), commit) : lw_format("%s", settings->revision);
    *name = lw_format("%s", settings->model);
    free(path);
    return *name && *revision ? LW_OK : LW_ERROR_MEMORY;
}
