#include "grammar/syntax.h"

#include <string.h>

#include "base/numbers.h"

#define NAME "{\"name\": \""
#define ARGUMENTS "\", \"arguments\": "
#define PARAMETERS "\", \"parameters\": "

#define TAGGED                                                                                               \
    {                                                                                                        \
        "<tool_call>", "\n" NAME, ARGUMENTS, "}\n</tool_call>", "\n<tool_call>\n" NAME, ""                   \
    }
#define LISTED(opening, before, ending)                                                                      \
    {                                                                                                        \
        opening, before NAME, ARGUMENTS, "}", ", " NAME, ending                                              \
    }

/* SmolLM2 has learnt the list, and most others know the tags from their training text. */
const lw_call_syntax lw_general_syntax = {.forms = {LISTED("<tool_call>", "[", "]</tool_call>"),
                                                    LISTED("<tool_call>", "[\n", "]</tool_call>"), TAGGED}};

/* The first whose signs are there counts. */
static const lw_call_syntax syntaxes[] = {
    /* Gemma 4 */
    {{"<|tool_call>call:", "<|\"|>"},
     LW_NOTATION_GEMMA,
     .forms = {{"<|tool_call>", "call:", "{", "<tool_call|>", "<|tool_call>call:", ""}}},
    /* Qwen 3.5 */
    {{"<tool_call>", "<parameter="},
     LW_NOTATION_XML,
     .forms = {{"<tool_call>", "\n<function=", ">\n", "\n</tool_call>", "\n<tool_call>\n<function=", ""}}},
    /* Mistral, since 2025 and before */
    {{"[TOOL_CALLS]", "[ARGS]"}, .forms = {{"[TOOL_CALLS]", "", "[ARGS]", "", "[TOOL_CALLS]", ""}}},
    {{"[TOOL_CALLS]", "[TOOL_RESULTS]"},
     .forms = {LISTED("[TOOL_CALLS]", "[", "]"), LISTED("[TOOL_CALLS]", " [", "]")}},
    /* Granite 3 */
    {{"<|tool_call|>", "<|start_of_role|>"},
     .forms = {LISTED("<|tool_call|>", "[", "]"), LISTED("<tool_call>", "[", "]")}},
    /* Hermes, Qwen 2.5 and 3, SmolLM3 */
    {{"<tool_call>", "<tools>"},
     .forms = {TAGGED, {"<tool_call>", NAME, ARGUMENTS, "}</tool_call>", "\n<tool_call>" NAME, ""}}},
    /* LLaMA 3 */
    {{"ipython", "\"parameters\""},
     .opens_reply = true,
     .forms = {{NAME, "", PARAMETERS, "}", NULL, ""},
               {"{\"type\": \"function\", \"name\": \"", "", PARAMETERS, "}", NULL, ""}}},
};

static const lw_thought_marks marks[] = {
    {"<channel|>", "<|channel>thought", "<channel|>", NULL, NULL},
    {"[THINK]", "[THINK]", "[/THINK]", NULL, NULL},
    {"<response></response>", "<think>", "</think>", "<response>", "</response>"},
    {"think>", "<think>", "</think>", NULL, NULL},
};

static bool has(lw_string source, const char *sign)
{
    return source.length > 0 && memmem(source.text, source.length, sign, strlen(sign)) != NULL;
}

const lw_call_syntax *lw_find_call_syntax(lw_string source)
{
    for (size_t i = 0; i < LW_COUNT(syntaxes) && !has(source, "<arg_key>");
         i++) { /* GLM's tags hold no JSON */
        if (has(source, syntaxes[i].signs[0]) && has(source, syntaxes[i].signs[1])) {
            return &syntaxes[i];
        }
    }
    return NULL;
}

const lw_thought_marks *lw_find_thought_marks(lw_string source)
{
    for (size_t i = 0; i < LW_COUNT(marks); i++) {
        if (has(source, marks[i].sign)) {
            return &marks[i];
        }
    }
    return NULL;
}
