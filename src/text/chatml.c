#include "text/chatml.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "text/outline.h"

#define END_IF LW_STATEMENT("endif")

static bool skip(const char **at, const char *text)
{
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0) {
        return false;
    }
    *at += length;
    return true;
}

/* Many templates begin by giving add_generation_prompt a default, which prints nothing. */
static bool skip_preamble(const char **at)
{
    if (!skip(at, LW_STATEMENT("ifnotadd_generation_promptisdefined")) &&
        !skip(at, LW_STATEMENT("ifadd_generation_promptisnotdefined"))) {
        return true;
    }
    return skip(at, LW_STATEMENT("setadd_generation_prompt=false") END_IF);
}

/* The text under the statement `condition`, if that comes next. */
static bool read_default(lw_string *system, const char **at, const char *condition)
{
    if (system->length > 0 || !skip(at, condition)) {
        return true;
    }
    *system = (lw_string){*at, strcspn(*at, LW_OUTLINE_MARKS)};
    *at += system->length;
    return skip(at, END_IF);
}

static bool skip_turn(const char **at)
{
    return skip(at, LW_CHATML_START) && skip(at, LW_VALUE("message.role") "\n") &&
           skip(at, LW_VALUE("message.content")) && skip(at, LW_CHATML_END "\n");
}

static bool match(bool *bos, lw_string *system, const char *at)
{
    *bos = skip(&at, LW_VALUE("bos_token"));
    if (!skip_preamble(&at)) {
        return false;
    }
    *bos = *bos || skip(&at, LW_VALUE("bos_token"));
    return read_default(system, &at, LW_STATEMENT("ifmessages[0].role!='system'")) &&
           skip(&at, LW_STATEMENT("formessageinmessages")) &&
           read_default(system, &at, LW_STATEMENT("ifloop.firstandmessages[0].role!='system'")) &&
           read_default(system, &at, LW_STATEMENT("ifloop.firstandmessage.role!='system'")) &&
           skip_turn(&at) && skip(&at, LW_STATEMENT("endfor")) &&
           skip(&at, LW_STATEMENT("ifadd_generation_prompt")) &&
           strcmp(at, LW_CHATML_START "assistant\n" END_IF) == 0;
}

lw_status lw_chatml_recognise(lw_chatml **out, lw_string source)
{
    *out = NULL;
    char *outline = NULL;
    LW_TRY(lw_outline(&outline, source.text, source.length));
    lw_status status = LW_OK;
    bool bos = false;
    lw_string system = {"", 0};
    if (outline && match(&bos, &system, outline)) {
        *out = lw_alloc(1, sizeof **out + system.length + 1);
        status = *out ? LW_OK : LW_ERROR_MEMORY;
    }
    if (*out) {
        (*out)->starts_with_bos = bos;
        memcpy((*out)->default_system, system.text, system.length);
    }
    free(outline);
    return status;
}
