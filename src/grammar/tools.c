#include "grammar/tools.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/json.h"
#include "formats/json_text.h"

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";

lw_tool *lw_tools_find(const lw_tools *tools, const char *name)
{
    for (size_t i = 0; name && i < tools->count; i++) {
        if (strcmp(tools->items[i].name, name) == 0) {
            return &tools->items[i];
        }
    }
    return NULL;
}

static json_t *parameters_of(const lw_json *function)
{
    json_t *schema = lw_json_find(function, "parameters");
    schema = schema ? schema : lw_json_find(function, "input_schema");
    schema = schema ? schema : lw_json_find(function, "inputSchema");
    return schema ? json_incref(schema) : json_pack("{ss s{}}", "type", "object", "properties");
}

/* A name stands among a model's markup, so it has only plain letters. */
static lw_status define(lw_tools *tools, const lw_json *function)
{
    json_t *name = lw_json_find(function, "name");
    json_t *description = lw_json_find(function, "description");
    size_t length = json_string_length(name);
    if (length == 0 || length > LW_TOOL_NAME_BYTES ||
        strspn(json_string_value(name), name_letters) != length) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "tool %zu needs a 'name' of 1 to %d letters, digits, or any of _ - . : /",
                       tools->count, LW_TOOL_NAME_BYTES);
    }
    if (lw_tools_find(tools, json_string_value(name))) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "two tools have the name '%s'", json_string_value(name));
    }
    if (description && !json_is_string(description)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the 'description' of the tool '%s' must be a string",
                       json_string_value(name));
    }
    json_t *definition = json_pack("{ss s{sO so so}}", "type", "function", "function", "name", name,
                                   "description", description ? json_incref(description) : json_string(""),
                                   "parameters", parameters_of(function));
    if (json_array_append_new(tools->definitions, definition) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the tools");
    }
    tools->items[tools->count++] = (lw_tool){json_string_value(name), .is_allowed = true};
    return LW_OK;
}

static lw_status add_tool(lw_tools *tools, json_t *item, lw_schema_options options)
{
    json_t *inner = json_object_get(item, "function");
    const lw_json function = {.node = json_is_object(inner) ? inner : item};
    LW_TRY(define(tools, &function));
    lw_tool *tool = &tools->items[tools->count - 1];
    json_t *defined = json_object_get(json_array_get(tools->definitions, tools->count - 1), "function");
    char *warning = NULL;
    options.warning = json_is_true(lw_json_find(&function, "strict")) ? NULL : &warning;
    lw_status status = lw_schema_compile(&tool->arguments, json_object_get(defined, "parameters"), options);
    if (status == LW_OK && warning) {
        char *line = lw_format("the tool '%s': %s", tool->name, warning);
        status = line && json_array_append_new(tools->warnings, lw_json_text(line)) == 0
                     ? LW_OK
                     : LW_FAIL(LW_ERROR_MEMORY, "not enough memory");
        free(line);
    }
    free(warning);
    return status == LW_OK ? LW_OK : LW_FAIL(status, "the tool '%s': %s", tool->name, lw_last_error());
}

lw_status lw_tools_read(lw_tools *out, const json_t *list, lw_meter *meter)
{
    *out = (lw_tools){0};
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count > LW_MOST_TOOLS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tools must be a list of at most %d", LW_MOST_TOOLS);
    }
    *out = (lw_tools){json_array(), lw_alloc(count + 1, sizeof(lw_tool)), .warnings = json_array()};
    if (!out->definitions || !out->items || !out->warnings) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the tools");
    }
    uint64_t steps = LW_BUILD_STEPS;
    for (size_t i = 0; i < count; i++) {
        LW_TRY(add_tool(out, json_array_get(list, i), (lw_schema_options){meter, &steps, .is_tool = true}));
    }
    return LW_OK;
}

void lw_tools_free(lw_tools *tools)
{
    for (size_t i = 0; i < tools->count; i++) {
        lw_schema_free(tools->items[i].arguments);
    }
    free(tools->items);
    json_decref(tools->definitions);
    json_decref(tools->warnings);
    *tools = (lw_tools){0};
}

lw_status lw_tools_allow(lw_tools *tools, const char *name)
{
    lw_tool *tool = lw_tools_find(tools, name);
    if (!tool) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tool '%.200s' is chosen, but is not among the tools",
                       name ? name : "");
    }
    tool->is_allowed = true;
    return LW_OK;
}

lw_status lw_tools_choose(lw_tools *tools, const char *choice)
{
    bool is_auto = !choice || strcmp(choice, "auto") == 0;
    bool is_none = !is_auto && strcmp(choice, "none") == 0;
    bool is_name = !is_auto && !is_none && strcmp(choice, "required") != 0;
    tools->choice = is_auto ? LW_TOOLS_AUTO : LW_TOOLS_REQUIRED;
    tools->choice = is_none ? LW_TOOLS_NONE : tools->choice;
    tools->calls_once = is_name;
    for (size_t i = 0; i < tools->count; i++) {
        tools->items[i].is_allowed = !is_name;
    }
    if (is_name) {
        return lw_tools_allow(tools, choice);
    }
    return tools->choice == LW_TOOLS_REQUIRED && tools->count == 0
               ? LW_FAIL(LW_ERROR_ARGUMENT, "a call is required, but there are no tools")
               : LW_OK;
}
