#ifndef LW_CLI_QA_H
#define LW_CLI_QA_H

/* The ways in which `eval qa` puts a text before the model. */
typedef enum cli_method {
    CLI_METHOD_LONGWAVE,
    CLI_METHOD_BM25,
    CLI_METHOD_EXACT,
    CLI_METHOD_EVIDENCE,
    CLI_METHODS
} cli_method;

/* Ends with NULL. */
extern const char *const cli_method_names[];

#endif
