#include "server/api/dialect.h"

#include <strings.h>
#include <time.h>

#include "base/error.h"

bool server_asks_for_stream(const char *body, size_t length)
{
    return lw_json_text_flag(body, length, "stream", false);
}

/* Ollama's clients add a tag to a name that has none. */
static bool means(const char *asked, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    return name && strncasecmp(asked, name, length) == 0 &&
           (!asked[length] || strcmp(asked + length, ":latest") == 0);
}

size_t server_find_model(server_fault *fault, const server_settings *settings, const char *name)
{
    if (settings->model_count == 1 || !name || !*name) {
        return 0;
    }
    for (size_t i = 0; i < settings->model_count; i++) {
        if (means(name, settings->models[i].name) || means(name, settings->models[i].alias)) {
            return i;
        }
    }
    lw_set_error("the model '%.200s' is not served here; /v1/models lists those that are", name);
    *fault = (server_fault){404, "model_not_found", "model", .message = lw_last_error()};
    return 0;
}

size_t server_context_length(const server_settings *settings)
{
    enum {
        TOKEN_BYTES = 4
    };
    return settings->body_limit / TOKEN_BYTES;
}

json_t *server_make_time(int64_t seconds)
{
    struct tm parts = {0};
    char text[32] = "";
    (void)gmtime_r(&(time_t){seconds}, &parts);
    (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return json_string(text);
}

json_t *server_make_id(const char *prefix, const server_heading *heading, size_t choice, size_t index)
{
    const char *random = strchr(heading->id, '-');
    return json_sprintf("%s_%s%02zx%02zx", prefix, random ? random + 1 : "", choice, index);
}
