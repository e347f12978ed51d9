#include "cli/command.h"

const cli_command *const cli_commands[] = {
    &cli_run_command,        &cli_chat_command,
    &cli_serve_command,      &cli_extract_command,
    &cli_tokenize_command,   &cli_qa_command,
    &cli_perplexity_command, &cli_recall_command,
    &cli_bench_command,      &cli_info_command,
    &cli_pull_command,       &cli_list_command,
    &cli_rm_command,         NULL,
};
