/* A list or a count. Each entry is tried by itself, so the model can neither skip one nor make one up, and
 * the counting is not left to it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "chat/whole/pass.h"
#include "chat/whole/sieve.h"
#include "stream/recall/source.h"

enum {
    ASIDE_TOKENS = 1024,
    FRAME_TOKENS = 96, /* of the notes, around the list */
    HEADER_BYTES = 256
};

typedef struct case_list {
    lw_whole_pass *pass;
    lw_sieve sieve;
    char header[HEADER_BYTES]; /* the source's first line, if it may name a table's columns */
    bool is_counted;           /* the line that the latest entry is part of */

    char *list;
    size_t tokens;                   /* of that */
    char source[LW_TAPE_NAME_BYTES]; /* the last that it names */
    uint64_t listed;
    uint64_t found;
} case_list;

static size_t count_separators(const char *line)
{
    size_t count = 0;
    for (; *line; line++) {
        count += strchr(",;|\t", *line) != NULL;
    }
    return count;
}

static const char *find_header(case_list *l)
{
    const lw_text_entry *entry = &l->pass->entry;
    size_t separators = count_separators(entry->text);
    if (entry->starts_source) {
        bool may_be =
            separators > 0 && !strpbrk(entry->text, "0123456789") && strlen(entry->text) < HEADER_BYTES;
        (void)snprintf(l->header, HEADER_BYTES, "%.*s", may_be ? HEADER_BYTES - 1 : 0, entry->text);
        return NULL;
    }
    return *l->header && separators >= count_separators(l->header) ? l->header : NULL;
}

/* A reply only repeats the cases, and a question about them is not one of them. */
static lw_status is_case(bool *out, case_list *l)
{
    const lw_text_entry *entry = &l->pass->entry;
    bool is_turn = lw_is_turn_source(entry->source);
    *out = false;
    if (lw_is_reply_source(entry->source) || (is_turn && strstr(l->pass->question, entry->text))) {
        return LW_OK;
    }
    LW_TRY(lw_sieve_try(out, &l->sieve, entry->text, find_header(l)));
    bool is_request = false;
    if (*out && is_turn && (entry->starts_source || entry->ends_source)) {
        LW_TRY(lw_sieve_is_request(&is_request, &l->sieve, entry->text));
    }
    *out = *out && !is_request;
    return LW_OK;
}

static lw_status write_item(char **item, const case_list *l)
{
    const lw_text_entry *entry = &l->pass->entry;
    LW_TRY(strcmp(entry->source, l->source) != 0 ? lw_append(item, "[%s]\n", entry->source) : LW_OK);
    LW_TRY(lw_append(item, "%" PRIu64 ". %s", l->found, entry->text));
    return lw_source_has_lines(entry->source) ? lw_append(item, " (line %" PRIu64 ")\n", entry->line)
                                              : lw_append(item, "\n");
}

static lw_status add_case(case_list *l)
{
    if (l->listed < l->found++) {
        return LW_OK;
    }
    char *item = NULL;
    size_t tokens = 0;
    lw_status status = write_item(&item, l);
    status = status == LW_OK ? lw_aside_count_tokens(&tokens, &l->pass->aside, item) : status;
    if (status == LW_OK && l->tokens + tokens + FRAME_TOKENS <= l->pass->room) {
        l->tokens += tokens;
        l->listed++;
        (void)snprintf(l->source, sizeof l->source, "%s", l->pass->entry.source);
        status = lw_append(&l->list, "%s", item);
    }
    free(item);
    return status;
}

static lw_status find_cases(case_list *l)
{
    const lw_text_entry *entry = &l->pass->entry;
    LW_TRY(lw_whole_pass_begin(l->pass));
    while (*entry->text) {
        if (!l->is_counted || !entry->is_rest) {
            LW_TRY(is_case(&l->is_counted, l));
            LW_TRY(l->is_counted ? add_case(l) : LW_OK);
        }
        LW_TRY(lw_whole_pass_advance(l->pass));
    }
    return LW_OK;
}

static lw_status write_notes(const case_list *l)
{
    char **notes = &l->pass->notes;
    const char *how = l->sieve.words ? "searched for the question's words" : "checked";
    if (l->found == 0) {
        return lw_append(notes, "Every line was %s, and none matches. The count is 0.", how);
    }
    LW_TRY(lw_append(notes, "Every line was %s. These match:\n\n%s\nThe count is %" PRIu64 ".", how,
                     l->list ? l->list : "", l->found));
    return l->listed == l->found
               ? lw_append(notes, " If a list is asked for, copy all %" PRIu64 " lines in full.", l->found)
               : lw_append(notes, " The list is cut: it has only the first %" PRIu64 ". Say so.", l->listed);
}

lw_status lw_list_cases(lw_whole_pass *pass)
{
    LW_TRY(lw_aside_open(&pass->aside, pass->stream, pass->format, ASIDE_TOKENS, &pass->headway));
    case_list l = {.pass = pass};
    lw_status status = lw_sieve_open(&l.sieve, &pass->aside, pass->question);
    status = status == LW_OK ? find_cases(&l) : status;
    status = status == LW_OK ? write_notes(&l) : status;
    lw_sieve_close(&l.sieve);
    free(l.list);
    return status;
}
