/* A subcommand is one file that defines a cli_command, and one row in the table in command.c. */
#ifndef LW_CLI_COMMAND_H
#define LW_CLI_COMMAND_H

#include "cli/args/options.h"

typedef struct cli_command {
    const char *name;     /* one word, or two */
    const char *usage;    /* what follows the name and the options */
    const char *argument; /* the name of its one argument, or NULL if it takes none */
    bool names_model;     /* that argument stands for -m */
    const char *summary;
    const char *details;
    const char *example;
    cli_option_set options; /* that it takes */
    lw_status (*run)(const cli_settings *settings);
} cli_command;

extern const cli_command cli_run_command;
extern const cli_command cli_chat_command;
extern const cli_command cli_serve_command;
extern const cli_command cli_extract_command;
extern const cli_command cli_tokenize_command;
extern const cli_command cli_perplexity_command;
extern const cli_command cli_recall_command;
extern const cli_command cli_qa_command;
extern const cli_command cli_bench_command;
extern const cli_command cli_info_command;
extern const cli_command cli_pull_command;
extern const cli_command cli_list_command;
extern const cli_command cli_rm_command;

/* Ends with NULL. */
extern const cli_command *const cli_commands[];

#endif
