#include "hub/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "textfile/reader.h"

enum {
    DEFAULT_STALL_SECONDS = 30,
    MAX_TOKEN_BYTES = 16384
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* Joins the three, with a leading ~ replaced by the home folder. */
static lw_status expand(char **out, const char *path, const char *middle, const char *last)
{
    const char *home = "";
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
        const struct passwd *user = variable("HOME") ? NULL : getpwuid(getuid());
        home = user ? user->pw_dir : variable("HOME");
        path++;
    }
    if (!home) {
        return LW_FAIL(LW_ERROR_IO, "there is no home folder to keep models in; set HF_HOME to a folder");
    }
    *out = lw_format("%s%s%s%s", home, path, middle, last);
    return *out ? LW_OK : LW_ERROR_MEMORY;
}

/* The path `chosen` if there is one, or else `entry` in the client's home folder. */
static lw_status locate(char **out, const char *chosen, const char *entry)
{
    *out = NULL;
    if (chosen) {
        return expand(out, chosen, "", "");
    }
    const char *home = variable("HF_HOME");
    if (home) {
        return expand(out, home, "/", entry);
    }
    return expand(out, either(variable("XDG_CACHE_HOME"), "~/.cache"), "/huggingface/", entry);
}

lw_status lw_settings_cache(char **folder)
{
    return locate(folder, either(variable("HF_HUB_CACHE"), variable("HUGGINGFACE_HUB_CACHE")), "hub");
}

lw_status lw_settings_endpoint(char **url)
{
    const char *text = either(variable("HF_ENDPOINT"), "https://huggingface.co");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '/') {
        length--;
    }
    *url = lw_format("%.*s", (int)length, text);
    return *url ? LW_OK : LW_ERROR_MEMORY;
}

/* The token goes into a request header, where a line break would start another. */
static lw_status trim_token(char **token, const char *text, const char *source)
{
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t length = 0;
    while (isgraph((unsigned char)text[length])) {
        length++;
    }
    if (text[length + strspn(text + length, space)] != '\0' || length > MAX_TOKEN_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: not an access token, which is one word such as hf_...", source);
    }
    if (length == 0) {
        return LW_OK;
    }
    *token = lw_format("%.*s", (int)length, text);
    return *token ? LW_OK : LW_ERROR_MEMORY;
}

/* So short a file comes in one piece. */
static lw_status read_short_text(char **out, lw_reader *reader, const char *path)
{
    uint64_t done = 0;
    uint64_t size = 0;
    lw_reader_progress(&done, &size, reader);
    if (size > MAX_TOKEN_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %" PRIu64 " bytes, where the limit is %d", path, size,
                       MAX_TOKEN_BYTES);
    }
    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_reader_next(&text, &length, reader));
    *out = lw_format("%.*s", (int)length, text);
    return *out ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status read_token(char **token, const char *path)
{
    /* Someone else's token, in a shared HF_HOME, must not keep this user from public models. */
    if (!lw_is_file(path) || access(path, R_OK) != 0) {
        return LW_OK;
    }
    lw_reader *reader = NULL;
    char *text = NULL;
    LW_TRY(lw_reader_open(&reader, path, NULL));
    lw_status status = read_short_text(&text, reader, path);
    lw_reader_close(reader);
    if (status == LW_OK) {
        status = trim_token(token, text, path);
    }
    free(text);
    return status;
}

lw_status lw_settings_token(char **token)
{
    *token = NULL;
    const char *given = either(variable("HF_TOKEN"), variable("HUGGING_FACE_HUB_TOKEN"));
    if (given) {
        return trim_token(token, given, "HF_TOKEN");
    }
    char *path = NULL;
    lw_status status = locate(&path, variable("HF_TOKEN_PATH"), "token");
    if (status == LW_ERROR_IO) {
        return LW_OK; /* who has no home folder has no token in it */
    }
    if (status == LW_OK) {
        status = read_token(token, path);
    }
    free(path);
    return status;
}

const char *lw_settings_offline(void)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *name = variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
    const char *value = either(variable(name), "");
    for (size_t i = 0; i < LW_COUNT(yes); i++) {
        if (strcasecmp(value, yes[i]) == 0) {
            return name;
        }
    }
    return NULL;
}

const char *lw_settings_ca_file(void)
{
    return either(variable("CURL_CA_BUNDLE"),
                  either(variable("REQUESTS_CA_BUNDLE"), variable("SSL_CERT_FILE")));
}

const char *lw_settings_ca_folder(void)
{
    return variable("SSL_CERT_DIR");
}

double lw_settings_stall_seconds(void)
{
    double seconds = strtod(either(variable("HF_HUB_DOWNLOAD_TIMEOUT"), ""), NULL);
    return seconds > 0 ? seconds : DEFAULT_STALL_SECONDS;
}
