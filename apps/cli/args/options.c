#include "cli/args/options.h"

#include <longwave/stream.h>

#include "chat/saved.h"
#include "chat/undo.h"
#include "cli/eval/qa.h"
#include "cli/eval/tasks.h"
#include "cluster/governor.h"
#include "hub/short_names.h"
#include "tape/tape.h"

#define FIELD(value_kind, member) .kind = CLI_VALUE_##value_kind, .field = offsetof(cli_settings, member)

/* JSON readers hold whole numbers in doubles, so anything that is reported must fit in one. */
#define MOST_EXACT (UINT64_C(1) << 53)

/* Of token counts that take memory in proportion. */
#define MOST_HELD (UINT64_C(1) << 24)

static const char *const off_names[] = {"off", NULL};
static const char *const read_names[] = {"skim", "all", NULL};

const cli_option cli_options[CLI_OPTION_COUNT] = {
    [CLI_FILES] =
        {"--file", "-f", "FILE", "Input",
         "text, PDF, DOCX, ODT, EPUB, HTML or a folder, to read first; more may follow, as in -f notes/*.txt",
         FIELD(TEXTS, files), .least = 1},
    [CLI_FILE] = {"--file", "-f", "FILE", "Input", "the text file to read; - is standard input",
                  FIELD(TEXTS, files), .least = 1, .most = 1},
    [CLI_ENCODING] =
        {"--encoding", NULL, "NAME", "Input",
         "of text with no byte-order mark, as iconv names it; NAME//IGNORE passes over stray bytes "
         "(default: UTF-8)",
         FIELD(TEXT, encoding), .least = 1},
    [CLI_EACH] = {"--each", NULL, NULL, "Input", "answer the prompt for each file on its own",
                  FIELD(FLAG, each)},
    [CLI_RAW] = {"--raw", NULL, NULL, "Input", "continue the text as it is, without the chat template",
                 FIELD(FLAG, chat.raw)},
    [CLI_SYSTEM] = {"--system", NULL, "TEXT", "Input", "the system message, in place of the template's own",
                    FIELD(TEXT, chat.system)},
    [CLI_TEMPLATE] = {"--chat-template", NULL, "FILE", "Input",
                      "a Jinja template, in place of the model's own", FIELD(TEXT, chat.chat_template),
                      .least = 1},
    [CLI_PLAIN] = {"--plain", NULL, NULL, "Input", "treat what looks like a special token as ordinary text",
                   FIELD(FLAG, plain)},
    [CLI_VERBATIM] = {"--verbatim", NULL, NULL, "Input",
                      "take the file's bytes untouched, with their line ends and byte-order mark",
                      FIELD(FLAG, verbatim)},

    [CLI_TOKENS] = {"--tokens", NULL, "N", "Scoring", "read the first N tokens (default: the whole text)",
                    FIELD(COUNT, tokens), .least = 2, .most = MOST_EXACT},
    [CLI_LAST] = {"--last", NULL, "K", "Scoring", "score the last K of them (default: all but the first)",
                  FIELD(COUNT, last), .least = 1, .most = MOST_HELD},
    [CLI_KL] = {"--kl", NULL, NULL, "Scoring",
                "also run exact attention, whose memory grows, and give the divergence from it",
                FIELD(FLAG, kl)},

    [CLI_LENGTHS] = {"--tokens", NULL, "N1,N2", "Facts",
                     "ask after this many tokens; several lengths share one reading", "8192",
                     FIELD(COUNTS, lengths), .least = 256, .most = MOST_EXACT},
    [CLI_TASKS] = {"--tasks", NULL, "T1,T2", "Facts",
                   "any of single, keys, values, changed, reworded and synonyms", "all",
                   FIELD(CHOICES, tasks), .choices = cli_task_names},
    [CLI_BANDS] = {"--bands", NULL, "N", "Facts", "bands of depth that a length is cut into", "5",
                   FIELD(COUNT, bands), .least = 1, .most = 20},
    [CLI_TRIALS] = {"--trials", NULL, "N", "Facts", "questions for each length, task and band", "2",
                    FIELD(COUNT, trials), .least = 1, .most = 1000},
    [CLI_FACT_SEED] = {"--seed", NULL, "N", "Facts", "the seed for keys, values and their places", "0",
                       FIELD(COUNT, fact_seed), .most = MOST_EXACT},

    [CLI_QUESTIONS] = {"--questions", NULL, "N", "Questions", "ask so many, drawn at random (default: all)",
                       FIELD(COUNT, questions), .least = 1, .most = MOST_HELD},
    [CLI_WHERE] = {"--where", NULL, "KEY=VALUE", "Questions",
                   "ask only those that have this; may be repeated", FIELD(TEXTS, conditions), .least = 1},
    [CLI_METHOD_LIST] = {"--methods", NULL, "M1,M2", "Questions", "any of longwave, bm25, exact and evidence",
                         "all", FIELD(CHOICES, methods), .choices = cli_method_names},
    [CLI_REPLY_TOKENS] = {"--max-tokens", "-n", "N", "Questions",
                          "the most tokens in a reply; 0 only looks up", "48", FIELD(COUNT, max_tokens),
                          .most = 1 << 16},
    [CLI_DRAW_SEED] = {"--seed", NULL, "N", "Questions", "the seed for drawing them", "0",
                       FIELD(COUNT, fact_seed), .most = MOST_EXACT},

    [CLI_DEPTHS] = {"--depths", "-d", "D1,D2", "Tests", "how many tokens to read before measuring", "0",
                    FIELD(COUNTS, depths), .most = MOST_EXACT},
    [CLI_BENCH_PROMPT] = {"--prompt-tokens", "-p", "N", "Tests", "tokens in the prompt test; 0 skips it",
                          "512", FIELD(COUNT, bench_prompt), .most = MOST_HELD},
    [CLI_BENCH_GENERATE] = {"--generate-tokens", "-n", "N", "Tests",
                            "tokens in the generation test; 0 skips it", "128", FIELD(COUNT, bench_generate),
                            .most = MOST_HELD},
    [CLI_REPEATS] = {"--repeats", "-r", "N", "Tests", "how often to run each test", "3",
                     FIELD(COUNT, repeats), .least = 1, .most = 1000},

    [CLI_HOST] = {"--host", NULL, "ADDRESS", "Access",
                  "where to listen; 0.0.0.0 or :: lets other machines in", "127.0.0.1", FIELD(TEXT, host),
                  .least = 1},
    [CLI_PORT] = {"--port", NULL, "N", "Access", "the port; 0 takes any that is free", "8080",
                  FIELD(COUNT, port), .most = 65535},
    [CLI_API_KEY] =
        {"--api-key", NULL, "KEY", "Access",
         "ask clients for this key; may be repeated (default: the lines of LONGWAVE_API_KEY, or else none)",
         FIELD(TEXTS, api_keys), .least = 1},
    [CLI_ALLOW_HOST] = {"--allow-host", NULL, "NAME", "Access",
                        "a host name that clients may reach the server by, or *; may be repeated",
                        FIELD(TEXTS, allowed_hosts), .least = 1},
    [CLI_ALLOW_ORIGIN] = {"--allow-origin", NULL, "URL", "Access",
                          "a site whose pages may use the server, or *; may be repeated",
                          FIELD(TEXTS, allowed_origins), .least = 1},

    [CLI_PARALLEL] = {"--parallel", NULL, "N", "Requests",
                      "requests that run at once, each with a state; one more may if it is short", "8",
                      FIELD(COUNT, parallel), .least = 1, .most = 64},
    [CLI_QUEUE] = {"--queue", NULL, "N", "Requests",
                   "requests that may wait, and as many more that are short; others get 429", "32",
                   FIELD(COUNT, queue), .most = 512},
    [CLI_USUAL_TOKENS] =
        {"--max-tokens", "-n", "N", "Requests",
         "the most tokens in a reply, unless its request says (default: it runs to its end, unless it loops)",
         FIELD(COUNT, max_tokens), .least = 1, .most = 1 << 20},
    [CLI_BODY_LIMIT] = {"--body-limit", NULL, "SIZE", "Requests", "the largest request", "64M",
                        FIELD(SIZE, body_limit), .least = 1, .most = UINT64_C(1) << 31},
    [CLI_REQUEST_MEMORY] = {"--request-memory", NULL, "SIZE", "Requests",
                            "memory for the text and tokens of all requests together (default: 20 times "
                            "--body-limit, and at least 1G)",
                            FIELD(SIZE, request_memory), .least = 1, .most = MOST_EXACT},
    [CLI_IDLE_TIMEOUT] = {"--idle-timeout", NULL, "SECONDS", "Requests",
                          "close a connection whose client is silent for this long", "60",
                          FIELD(COUNT, idle_timeout), .least = 1, .most = 86400},
    [CLI_GRACE] = {"--grace", NULL, "SECONDS", "Requests",
                   "how long requests may go on after SIGTERM or Ctrl-C", "5", FIELD(COUNT, grace),
                   .most = 86400},

    [CLI_POOL_MEMORY] = {"--pool-memory", NULL, "SIZE", "Reuse",
                         "memory for states that later requests may go on from (default: 1G, or four states)",
                         FIELD(SIZE, pool_memory), .most = MOST_EXACT},
    [CLI_POOL_FOLDER] = {"--pool-folder", NULL, "DIR", "Reuse",
                         "keep states here when they leave memory, and across restarts",
                         FIELD(TEXT, pool_folder), .least = 1},
    [CLI_POOL_DISK] = {"--pool-disk", NULL, "SIZE", "Reuse", "the most that the folder's states take", "10G",
                       FIELD(SIZE, pool_disk), .least = 1, .most = MOST_EXACT},

    [CLI_ADD_MODEL] = {"--add-model", NULL, "MODEL", "More models",
                       "another model, which is loaded when a request names it; may be repeated",
                       FIELD(TEXTS, added_models), .least = 1},
    [CLI_MODEL_MEMORY] = {"--model-memory", NULL, "SIZE", "More models",
                          "memory for the weights of those that are loaded at once (default: half of what is "
                          "free at the start)",
                          FIELD(SIZE, model_memory), .least = 1, .most = MOST_EXACT},

    [CLI_WORKERS] = {"--workers", NULL, "N", "Governor",
                     "run the model in so many processes, and replace any that fails", FIELD(COUNT, workers),
                     .least = 1, .most = LW_MOST_WORKERS},
    [CLI_STANDBY] = {"--standby", NULL, "N", "Governor",
                     "processes that wait, with no model, to take a worker's place", "4",
                     FIELD(COUNT, standby), .most = LW_MOST_WORKERS},
    [CLI_LAUNCHER] = {"--launcher", NULL, "COMMAND", "Governor",
                      "start each worker through this, such as 'mpirun -n 2'", FIELD(TEXT, launcher),
                      .least = 1},

    [CLI_MAX_TOKENS] = {"--max-tokens", "-n", "N", "Reply",
                        "the most tokens in a reply (default: it runs to its end, unless it loops)",
                        FIELD(COUNT, max_tokens), .most = MOST_EXACT},
    [CLI_TEMPERATURE] =
        {"--temp", NULL, "T", "Reply",
         "temperature; 0 always takes the likeliest token (default: the model's own settings, "
         "here and below; or else 0, and 1 in the server)",
         FIELD(REAL, temperature), .most = 100},
    [CLI_TOP_K] = {"--top-k", NULL, "K", "Reply", "sample from the K likeliest tokens; 0 keeps all",
                   FIELD(COUNT, top_k), .most = UINT32_MAX},
    [CLI_TOP_P] = {"--top-p", NULL, "P", "Reply", "sample from the fewest tokens whose probabilities reach P",
                   FIELD(REAL, top_p), .most = 1},
    [CLI_MIN_P] = {"--min-p", NULL, "P", "Reply",
                   "sample from tokens at least P times as likely as the likeliest", FIELD(REAL, min_p),
                   .most = 1},
    [CLI_PRESENCE_PENALTY] = {"--presence-penalty", NULL, "X", "Reply",
                              "take X from the logit of each token that the reply has already",
                              FIELD(SIGNED, presence_penalty), .most = 2},
    [CLI_FREQUENCY_PENALTY] = {"--frequency-penalty", NULL, "X", "Reply",
                               "take X from a token's logit for each time that the reply has it",
                               FIELD(SIGNED, frequency_penalty), .most = 2},
    [CLI_REPETITION_PENALTY] =
        {"--repetition-penalty", NULL, "X", "Reply",
         "divide the logit of each token that the reply has already by X; 1 does nothing",
         FIELD(REAL, repetition_penalty), .least = 1, .most = 10},
    [CLI_SEED] = {"--seed", NULL, "N", "Reply", "the seed for sampling (default: random, and reported)",
                  FIELD(COUNT, chat.seed), .most = MOST_EXACT},
    [CLI_STOP] = {"--stop", NULL, "TEXT", "Reply", "end the reply before this text; may be repeated",
                  FIELD(TEXTS, stop), .least = 1},
    [CLI_THINK] =
        {"--think", NULL, NULL, "Reply",
         "whether a model that can reason before it answers does so; auto leaves it to the template", "auto",
         FIELD(CHOICE, chat.think), .choices = lw_thinking_names},
    [CLI_DRAFT] = {"--draft", NULL, NULL, "Reply",
                   "guess ahead from what was read, which changes only the speed", "on", FIELD(SWITCH, draft),
                   .choices = lw_switch_names},
    [CLI_SCHEMA] = {"--schema", NULL, "FILE", "Reply", "a JSON Schema, which the reply is held to",
                    FIELD(TEXT, schema), .least = 1},

    [CLI_TOOLS] = {"--tools", NULL, "FILE", "Tools",
                   "a JSON list of tools that the model may call; each call is printed as a line of JSON",
                   FIELD(TEXT, tools), .least = 1},
    [CLI_TOOL_CHOICE] = {"--tool-choice", NULL, "NAME", "Tools",
                         "auto, none, required, or the one tool to call", "auto", FIELD(TEXT, tool_choice),
                         .least = 1},
    [CLI_RESULT] = {"--result", NULL, "NAME=FILE", "Tools",
                    "with --state, in place of a prompt: what a call of this tool gave; one for each call",
                    FIELD(TEXTS, results), .least = 1},

    [CLI_STATE] =
        {"--state", NULL, "FILE", "Conversation",
         "go on from this file, with its model and settings, and save to it; a missing file starts anew",
         FIELD(TEXT, chat.state), .least = 1},
    [CLI_DESCRIBED_STATE] = {"--state", NULL, "FILE", "Conversation",
                             "describe this state file, and no model", FIELD(TEXT, chat.state), .least = 1},
    [CLI_READ_ONLY] = {"--read-only", NULL, NULL, "Conversation", "leave the file of --state as it is",
                       FIELD(FLAG, chat.read_only)},
    [CLI_CHECKPOINT] =
        {"--checkpoint", NULL, "SECONDS", "Conversation",
         "with --state, how often a long read is saved so that the same call can pick it up; 0 is never",
         "60", FIELD(REAL, chat.checkpoint_seconds), .most = 86400},
    [CLI_SNAPSHOTS] = {"--snapshots", NULL, "N", "Conversation",
                       "copies of the state in memory, which make /undo and /retry quick", "3",
                       FIELD(COUNT, snapshots), .most = LW_MOST_SNAPSHOTS},

    [CLI_MODEL] = {"--model", "-m", "MODEL", "Model",
                   "a short name, a hub name (org/name, or org/name:Q4_K_M for a GGUF file) or address, "
                   "ollama:NAME, a folder or a .gguf file; " LW_MODEL_VARIABLE " sets your own default",
                   LW_DEFAULT_MODEL, FIELD(TEXT, model), .least = 1},
    [CLI_REVISION] = {"--revision", NULL, "REV", "Model", "a branch, tag or commit of a model on the hub",
                      "main", FIELD(TEXT, revision), .least = 1},
    [CLI_WEIGHTS] = {"--weights", NULL, NULL, "Model",
                     "what safetensors weights become at load; a GGUF file runs as stored", "q8_0",
                     FIELD(CHOICE, weights), .choices = lw_weight_names},
    [CLI_THREADS] = {"--threads", "-t", "N", "Model", "threads (default: one for each usable core)",
                     FIELD(COUNT, threads), .least = 1, .most = 1024},
    [CLI_DEVICE] = {"--device", NULL, "NAME", "Model",
                    "cpu, cuda or opencl, or one that info lists, such as cuda:1", "cpu", FIELD(TEXT, device),
                    .least = 1},

    [CLI_ATTENTION] = {"--attention", NULL, NULL, "State",
                       "wave folds old tokens into cells, exact keeps them all and grows, window drops them",
                       "wave", FIELD(CHOICE, chat.attention), .choices = lw_attention_names},
    [CLI_WINDOW] = {"--window", NULL, "N", "State",
                    "recent tokens held exactly (default: 1/32 of the trained length, from 256 to 1024)",
                    FIELD(COUNT, chat.window), .least = 1, .most = UINT32_MAX},
    [CLI_CELLS] =
        {"--cells", NULL, "N", "State",
         "cells for older tokens (default: enough that nothing merges before 8192 tokens, within 1.5G)",
         FIELD(COUNT, chat.cells), .least = 1, .most = UINT32_MAX},
    [CLI_MEMORY] =
        {"--memory", NULL, "SIZE", "State",
         "instead of --window and --cells: the best state that fits, such as 64M; a smaller one is faster",
         FIELD(SIZE, chat.memory), .least = 1, .most = MOST_EXACT},
    [CLI_HORIZON] = {"--horizon", NULL, "N", "State",
                     "the greatest age at which old tokens are shown to the model (default: the trained "
                     "length, up to 8192 or the state's capacity)",
                     FIELD(COUNT, chat.horizon), .least = 1, .most = UINT32_MAX},
    [CLI_GUIDE] = {"--guide", NULL, NULL, "State",
                   "adapt the predictions to a long text as it is read, which slows reading", "off",
                   FIELD(SWITCH, chat.guide), .choices = lw_switch_names},

    [CLI_RECALL] =
        {"--recall", NULL, NULL, "Recall",
         "keep all tokens in a private file, the tape, and read again the passages that match a question",
         "on", FIELD(SWITCH, chat.recall), .choices = lw_switch_names},
    [CLI_NO_RECALL] = {"--recall", NULL, NULL, "Recall", "no question is asked, so there is no tape", "off",
                       FIELD(SWITCH, chat.recall), .choices = off_names},
    [CLI_READ] = {"--read", NULL, NULL, "Recall",
                  "of a text that is longer than the state can reach, skim reads the opening and the last "
                  "stretch, and leaves the rest to the tape",
                  "skim", FIELD(SWITCH, chat.reads_all), .choices = read_names},
    [CLI_READ_ALL] = {"--read", NULL, NULL, "Recall",
                      "skim reads only the opening and the last stretch, as run does", "all",
                      FIELD(SWITCH, chat.reads_all), .choices = read_names},
    [CLI_WHOLE] = {"--whole", NULL, NULL, "Recall",
                   "pass over all of the text with the question in hand: for a full summary, a list of every "
                   "case or a count",
                   FIELD(FLAG, whole)},
    [CLI_SLOTS] = {"--recall-slots", NULL, "N", "Recall",
                   "tokens that can be recalled for a question (default: 512, or 1024 for a model of about "
                   "1.5B or more; fewer in a small state)",
                   FIELD(COUNT, chat.recall_slots), .least = 1, .most = UINT32_MAX},
    [CLI_TAPE_LIMIT] = {"--tape-limit", NULL, "SIZE", "Recall",
                        "at this size, new tokens overwrite the oldest (default: no limit)",
                        FIELD(SIZE, chat.tape_limit), .least = LW_TAPE_LEAST_LIMIT, .most = MOST_EXACT},
    [CLI_TAPE_FOLDER] = {"--tape-folder", NULL, "DIR", "Recall",
                         "where the tape is kept (default: TMPDIR, or else /var/tmp)",
                         FIELD(TEXT, chat.tape_folder), .least = 1},

    [CLI_REPLICAS] = {"--replicas", NULL, "N", "Cluster",
                      "under mpirun, copies of the model, each on its share of the ranks", "1",
                      FIELD(COUNT, replicas), .least = 1, .most = 1 << 20},
    [CLI_PEER_TIMEOUT] = {"--peer-timeout", NULL, "SECONDS", "Cluster",
                          "how long a rank or a worker may be silent before it counts as lost", "10",
                          FIELD(REAL, peer_timeout), .least = 1, .most = 86400},

    [CLI_JSON] = {"--json", NULL, NULL, "Output", "print the result as JSON", FIELD(FLAG, json)},
    [CLI_QUIET] = {"--quiet", "-q", NULL, "Output", "print no progress, notes or reports",
                   FIELD(FLAG, quiet)},
    [CLI_HELP] = {"--help", "-h", NULL, "Output", "print this help", FIELD(FLAG, help)},
};
