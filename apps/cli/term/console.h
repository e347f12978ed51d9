/* What is said to the user, on standard error: lines of text, and one line of progress. */
#ifndef LW_CLI_CONSOLE_H
#define LW_CLI_CONSOLE_H

#include <jansson.h>

#include <longwave/observer.h>

/* Has the library talk through the calls below, spell options as the command line does, and heed Ctrl-C. */
extern const lw_observer cli_observer;

void cli_set_quiet(bool quiet);

/* Names come from files and servers, and must neither add a line nor steer the terminal. */
void cli_blank_controls(char *line);

/* Prints one line. */
typedef void (*cli_say_fn)(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each prints one line, and takes the place of the progress line. Only cli_insist() prints despite -q. */
void cli_insist(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define cli_remark(...) cli_tell("note: " __VA_ARGS__)

/* For what bears on the result. These lines are also among the `warnings` of its JSON, with or without -q.
 * cli_note() prints as cli_remark() does, and cli_warn() prints despite -q. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Shows how far a task has come; `total` is 0 if unknown. Call it as often as is handy: it decides when to
 * draw. A terminal gets a bar that is redrawn, a log gets ever rarer lines, and short tasks show nothing. */
void cli_progress(const char *task, uint64_t done, uint64_t total, const char *detail);

/* Removes the progress line. The next call of cli_progress() starts anew, as one for another task does. */
void cli_progress_end(void);

/* The `warnings` of a JSON result, for the main thread. Until this is turned on, none are kept, so a command
 * that runs for weeks collects nothing. */
void cli_keep_warnings(bool keeps);

/* Prints nothing. A line that is there already is not added again. */
void cli_add_warning(const char *line);

/* For a command with several results: those that came after the count was taken can be forgotten. */
size_t cli_count_warnings(void);
void cli_forget_warnings(size_t kept);

/* Adds those so far. Takes over the object, and passes NULL on. */
json_t *cli_json_with_warnings(json_t *object);

#endif
