/* The options of every command. One table drives parsing, defaults and --help. */
#ifndef LW_CLI_OPTIONS_H
#define LW_CLI_OPTIONS_H

#include <longwave/conversation.h>

/* In the order that --help lists them. */
typedef enum cli_option_id {
    CLI_FILES,
    CLI_FILE,
    CLI_ENCODING,
    CLI_EACH,
    CLI_RAW,
    CLI_SYSTEM,
    CLI_TEMPLATE,
    CLI_PLAIN,
    CLI_VERBATIM,
    CLI_TOKENS,
    CLI_LAST,
    CLI_KL,
    CLI_LENGTHS,
    CLI_TASKS,
    CLI_BANDS,
    CLI_TRIALS,
    CLI_FACT_SEED,
    CLI_QUESTIONS,
    CLI_WHERE,
    CLI_METHOD_LIST,
    CLI_REPLY_TOKENS,
    CLI_DRAW_SEED,
    CLI_DEPTHS,
    CLI_BENCH_PROMPT,
    CLI_BENCH_GENERATE,
    CLI_REPEATS,
    CLI_HOST,
    CLI_PORT,
    CLI_API_KEY,
    CLI_ALLOW_HOST,
    CLI_ALLOW_ORIGIN,
    CLI_PARALLEL,
    CLI_QUEUE,
    CLI_USUAL_TOKENS,
    CLI_BODY_LIMIT,
    CLI_REQUEST_MEMORY,
    CLI_IDLE_TIMEOUT,
    CLI_GRACE,
    CLI_POOL_MEMORY,
    CLI_POOL_FOLDER,
    CLI_POOL_DISK,
    CLI_ADD_MODEL,
    CLI_MODEL_MEMORY,
    CLI_WORKERS,
    CLI_STANDBY,
    CLI_LAUNCHER,
    CLI_MAX_TOKENS,
    CLI_TEMPERATURE,
    CLI_TOP_K,
    CLI_TOP_P,
    CLI_MIN_P,
    CLI_PRESENCE_PENALTY,
    CLI_FREQUENCY_PENALTY,
    CLI_REPETITION_PENALTY,
    CLI_SEED,
    CLI_STOP,
    CLI_THINK,
    CLI_DRAFT,
    CLI_SCHEMA,
    CLI_TOOLS,
    CLI_TOOL_CHOICE,
    CLI_RESULT,
    CLI_STATE,
    CLI_DESCRIBED_STATE,
    CLI_READ_ONLY,
    CLI_CHECKPOINT,
    CLI_SNAPSHOTS,
    CLI_MODEL,
    CLI_REVISION,
    CLI_WEIGHTS,
    CLI_THREADS,
    CLI_DEVICE,
    CLI_ATTENTION,
    CLI_WINDOW,
    CLI_CELLS,
    CLI_MEMORY,
    CLI_HORIZON,
    CLI_GUIDE,
    CLI_RECALL,
    CLI_NO_RECALL,
    CLI_READ,
    CLI_READ_ALL,
    CLI_WHOLE,
    CLI_SLOTS,
    CLI_TAPE_LIMIT,
    CLI_TAPE_FOLDER,
    CLI_REPLICAS,
    CLI_PEER_TIMEOUT,
    CLI_JSON,
    CLI_QUIET,
    CLI_HELP,
    CLI_OPTION_COUNT
} cli_option_id;

__extension__ typedef unsigned __int128 cli_option_set;

#define CLI_BIT(id) ((cli_option_set)1 << (id))
#define CLI_COMMON_OPTIONS                                                                                   \
    (CLI_BIT(CLI_MODEL) | CLI_BIT(CLI_REVISION) | CLI_BIT(CLI_QUIET) | CLI_BIT(CLI_HELP))
#define CLI_ENGINE_OPTIONS                                                                                   \
    (CLI_BIT(CLI_WEIGHTS) | CLI_BIT(CLI_THREADS) | CLI_BIT(CLI_DEVICE) | CLI_BIT(CLI_ATTENTION) |            \
     CLI_BIT(CLI_WINDOW) | CLI_BIT(CLI_CELLS) | CLI_BIT(CLI_MEMORY) | CLI_BIT(CLI_HORIZON) |                 \
     CLI_BIT(CLI_GUIDE) | CLI_BIT(CLI_PEER_TIMEOUT))
#define CLI_FILE_OPTIONS (CLI_BIT(CLI_FILE) | CLI_BIT(CLI_ENCODING))
#define CLI_FILES_OPTIONS (CLI_BIT(CLI_FILES) | CLI_BIT(CLI_ENCODING))
#define CLI_MARKUP_OPTIONS (CLI_BIT(CLI_SYSTEM) | CLI_BIT(CLI_TEMPLATE))
#define CLI_SAVING_OPTIONS (CLI_BIT(CLI_STATE) | CLI_BIT(CLI_READ_ONLY))
#define CLI_TAPE_OPTIONS                                                                                     \
    (CLI_BIT(CLI_RECALL) | CLI_BIT(CLI_SLOTS) | CLI_BIT(CLI_TAPE_LIMIT) | CLI_BIT(CLI_TAPE_FOLDER))
#define CLI_SAMPLING_OPTIONS                                                                                 \
    (CLI_BIT(CLI_TEMPERATURE) | CLI_BIT(CLI_TOP_K) | CLI_BIT(CLI_TOP_P) | CLI_BIT(CLI_MIN_P) |               \
     CLI_BIT(CLI_PRESENCE_PENALTY) | CLI_BIT(CLI_FREQUENCY_PENALTY) | CLI_BIT(CLI_REPETITION_PENALTY))
#define CLI_REPLY_OPTIONS                                                                                    \
    (CLI_BIT(CLI_MAX_TOKENS) | CLI_SAMPLING_OPTIONS | CLI_BIT(CLI_SEED) | CLI_BIT(CLI_STOP) |                \
     CLI_BIT(CLI_THINK) | CLI_BIT(CLI_DRAFT) | CLI_BIT(CLI_SCHEMA))

/* The strings belong to argv. */
typedef struct cli_texts {
    const char **items;
    size_t count;
} cli_texts;

typedef struct cli_counts {
    uint64_t *items;
    size_t count;
} cli_counts;

/* A field is zero if its option was not given and has no default in the table. */
typedef struct cli_settings {
    cli_option_set given; /* on the command line */
    const char *argument;
    bool is_insisted;   /* the argument came after -- */
    const char *loose;  /* the last word that was taken for a file, though it had no -f of its own */
    char *const *words; /* that follow the command's name */

    cli_texts files;
    const char *encoding;
    bool each;
    bool whole;
    bool plain;
    bool verbatim;

    bool kl;
    uint64_t tokens;
    uint64_t last;

    cli_counts lengths;
    uint64_t tasks; /* a set of cli_task_id */
    uint64_t bands;
    uint64_t trials;
    uint64_t fact_seed; /* or that of the questions */

    uint64_t questions;
    cli_texts conditions;
    uint64_t methods; /* a set of cli_method */

    cli_counts depths;
    uint64_t bench_prompt;
    uint64_t bench_generate;
    uint64_t repeats;

    const char *host;
    uint64_t port;
    cli_texts api_keys;
    cli_texts allowed_hosts;
    cli_texts allowed_origins;
    uint64_t parallel;
    uint64_t queue;
    uint64_t body_limit;
    uint64_t request_memory;
    uint64_t idle_timeout;
    uint64_t grace;
    uint64_t pool_memory;
    const char *pool_folder;
    uint64_t pool_disk;
    cli_texts added_models;
    uint64_t model_memory;
    uint64_t workers;
    uint64_t standby;
    const char *launcher;

    uint64_t max_tokens; /* LW_TO_THE_END if it is not given */
    double temperature;
    uint64_t top_k;
    double top_p;
    double min_p;
    double presence_penalty;
    double frequency_penalty;
    double repetition_penalty;
    cli_texts stop;
    bool draft;
    const char *schema; /* these two are files */
    const char *tools;
    const char *tool_choice;
    cli_texts results;

    lw_conversation_options chat;
    uint64_t snapshots;

    const char *model;
    const char *revision;
    unsigned weights; /* an lw_weights */
    const char *device;
    uint64_t threads;

    uint64_t replicas;
    double peer_timeout;

    bool json;
    bool quiet;
    bool help;
} cli_settings;

/* Each kind names the type of its field. */
typedef enum cli_value_kind {
    CLI_VALUE_FLAG,   /* bool */
    CLI_VALUE_TEXT,   /* const char * */
    CLI_VALUE_TEXTS,  /* cli_texts, one item each time the option is given */
    CLI_VALUE_COUNT,  /* uint64_t */
    CLI_VALUE_COUNTS, /* cli_counts, from a list with commas */
    CLI_VALUE_SIZE,   /* uint64_t, in bytes */
    CLI_VALUE_REAL,   /* double */
    CLI_VALUE_SIGNED, /* double, from -most to most */
    CLI_VALUE_SWITCH, /* bool, as the first or the second of `choices` */
    CLI_VALUE_CHOICE, /* unsigned, an index into `choices` */
    CLI_VALUE_CHOICES /* uint64_t, a set of such indices, from a list with commas or "all" */
} cli_value_kind;

typedef struct cli_option {
    const char *name;        /* "--window" */
    const char *letter;      /* "-m", or NULL */
    const char *placeholder; /* "N"; NULL for flags and choices */
    const char *heading;
    const char *help;
    const char *fallback; /* the default, as it would be typed */
    cli_value_kind kind;
    size_t field;               /* an offset into cli_settings */
    uint64_t least;             /* of a number, or of a text's length */
    uint64_t most;              /* of a number; for texts, of their count, where 0 is no limit */
    const char *const *choices; /* ends with NULL */
} cli_option;

extern const cli_option cli_options[CLI_OPTION_COUNT];

static inline bool cli_given(const cli_settings *settings, cli_option_id id)
{
    return (settings->given & CLI_BIT(id)) != 0;
}

#endif
