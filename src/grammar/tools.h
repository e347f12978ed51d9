/* The tools that a model may call. */
#ifndef LW_GRAMMAR_TOOLS_H
#define LW_GRAMMAR_TOOLS_H

#include "grammar/schema.h"

enum {
    LW_MOST_TOOLS = 1024,
    LW_TOOL_NAME_BYTES = 128
};

typedef struct lw_tool {
    const char *name;
    lw_schema *arguments;
    bool is_allowed; /* in the next reply */
} lw_tool;

typedef enum lw_tool_choice {
    LW_TOOLS_AUTO,
    LW_TOOLS_NONE,
    LW_TOOLS_REQUIRED
} lw_tool_choice;

/* All zeros is none. */
typedef struct lw_tools {
    json_t *definitions; /* as templates take them: {"type": "function", "function": {"name": ...}} */
    lw_tool *items;
    size_t count;
    json_t *warnings; /* a list of strings, about what is not enforced */

    lw_tool_choice choice;
    bool calls_once;
} lw_tools;

/* Each item has a `name`, and perhaps a `description`, `strict`, and a schema as `parameters`, `input_schema`
 * or `inputSchema`; or it has a `function` with those. What cannot be enforced is refused only in a strict
 * one. Free the tools whether or not this succeeds. */
lw_status lw_tools_read(lw_tools *out, const json_t *list, lw_meter *meter);
void lw_tools_free(lw_tools *tools);

/* NULL if there is none of that name. */
lw_tool *lw_tools_find(const lw_tools *tools, const char *name);

/* The second takes NULL or "auto", "none", "required", or the name of the one tool that must be called. */
lw_status lw_tools_allow(lw_tools *tools, const char *name);
lw_status lw_tools_choose(lw_tools *tools, const char *choice);

#endif
