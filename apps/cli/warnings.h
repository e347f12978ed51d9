/* The `warnings` of a JSON result: the lines of cli_note() and cli_warn(). For the main thread. */
#ifndef LW_CLI_WARNINGS_H
#define LW_CLI_WARNINGS_H

#include <jansson.h>

#include <longwave/common.h>

/* Until this is turned on, none are kept, so a command that runs for weeks collects nothing. */
void cli_keep_warnings(bool keeps);

/* Prints nothing. A line that is there already is not added again. */
void cli_add_warning(const char *line);

/* For a command with several results: those that came after the count was taken can be forgotten. */
size_t cli_count_warnings(void);
void cli_forget_warnings(size_t kept);

/* Adds those so far. Takes over the object, and passes NULL on. */
json_t *cli_json_with_warnings(json_t *object);

#endif
