#include "cli/args/names.h"

#include <string.h>
#include <strings.h>

#include "archive/archive.h"
#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "base/numbers.h"
#include "cli/setup/input.h"
#include "hub/models.h"
#include "hub/name.h"
#include "hub/ollama.h"
#include "hub/short_names.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* Other programs take these for models, by themselves or with a version. */
static const char *const families[] = {"codellama", "deepseek", "gemma",  "llama",    "mistral",
                                       "phi",       "qwen",     "smollm", "tinyllama"};

/* Chinese and Japanese have no spaces, so outside ASCII only these tell a name from a sentence. */
static const char *const extensions[] = {".csv", ".docx", ".epub", ".gguf", ".html", ".json",
                                         ".log", ".md",   ".odt",  ".pdf",  ".txt"};

static bool starts_with_family(const char *word)
{
    for (size_t i = 0; i < LW_COUNT(families); i++) {
        size_t length = strlen(families[i]);
        if (strncasecmp(word, families[i], length) == 0 &&
            (word[length] == '\0' || lw_is_among(word[length], DIGITS "-"))) {
            return true;
        }
    }
    return false;
}

static const char *extension_of(const char *word)
{
    const char *dot = strrchr(word, '.');
    return dot && dot[1] && !strchr(dot, '/') ? dot : "";
}

static bool has_usual_extension(const char *word)
{
    for (size_t i = 0; i < LW_COUNT(extensions); i++) {
        if (strcasecmp(extension_of(word), extensions[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* Such as notes.md, org/name, gemma:2b or a pattern that matched nothing; but not Hello., Why? or 3.14. */
static bool looks_like_name(const char *word)
{
    size_t length = strlen(word);
    if (length == 0 || strpbrk(word, " \t\r\n")) {
        return false;
    }
    bool is_plain = strspn(word, LETTERS DIGITS "./\\:_-+~@*") == length && strpbrk(word, LETTERS) &&
                    !lw_is_among(word[length - 1], ".:");
    return has_usual_extension(word) || (is_plain && (strpbrk(word, "./\\:") || starts_with_family(word)));
}

/* In the same folder, and with the same extension, even a name with spaces is one. */
static bool is_sibling(const char *word, const char *file)
{
    const char *slash = strrchr(file, '/');
    return slash && strncmp(word, file, (size_t)(slash - file) + 1) == 0 && *extension_of(file) &&
           strcmp(extension_of(word), extension_of(file)) == 0;
}

static bool is_name(const char *word)
{
    return lw_is_standard_input(word) || lw_is_there(word) || looks_like_name(word);
}

bool cli_may_follow_file(const char *word, const char *previous)
{
    return is_name(word) || is_sibling(word, previous);
}

bool cli_is_surely_model(const char *word)
{
    return !lw_is_there(word) && (lw_find_known_model(word) || lw_is_ollama_name(word));
}

lw_status cli_check_model_argument(const char *name)
{
    if (lw_is_archive(name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is a state file, and no model; did you mean --state %s?", name,
                       name);
    }
    if (has_usual_extension(name) && strcasecmp(extension_of(name), ".gguf") != 0 && !lw_is_folder(name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s stands where a model's name would; did you mean -f %s?", name,
                       name);
    }
    return LW_OK;
}

lw_status cli_check_hub_name(const char *command, const char *name)
{
    if (lw_is_hub_name(name)) {
        return LW_OK;
    }
    const lw_known_model *known = lw_find_known_model(name);
    if (known) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is a file or folder here; did you mean %s?", name,
                       known->repository);
    }
    lw_nearest nearest = {.typed = name, .length = strlen(name)};
    lw_offer_short_names(&nearest);
    if (nearest.best[0]) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' is neither a short name nor of the form org/name%s", name,
                       lw_did_you_mean(&nearest, "").text);
    }
    return LW_FAIL(
        LW_ERROR_ARGUMENT,
        "%s needs a short name, or a hub name of the form org/name or org/name:TAG, with up to %d bytes in "
        "each half and %d in the tag, not '%s'",
        command, LW_NAME_PART_BYTES, LW_FILE_NAME_BYTES, name);
}

lw_status cli_check_prompt(const cli_settings *settings)
{
    const char *prompt = settings->argument;
    if (prompt && !settings->is_insisted && is_name(prompt)) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "'%.200s' looks like a name: did you mean -m for a model, or -f for a file? If it is the "
            "prompt, put it last, after --",
            prompt);
    }
    const char *loose = settings->loose;
    if (!prompt && loose && !lw_is_standard_input(loose) && !lw_is_there(loose)) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "'%.200s' follows -f, but there is no such file; if it is the prompt, put it last, after --",
            loose);
    }
    return LW_OK;
}
