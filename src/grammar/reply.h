/* A reply's bytes, as the model writes them. This says which may come next, and sorts those that come into
 * reasoning, text and calls. A call's arguments come out as JSON, whatever notation they were written in. */
#ifndef LW_GRAMMAR_REPLY_H
#define LW_GRAMMAR_REPLY_H

#include "base/utf8.h"
#include "grammar/matcher.h"
#include "grammar/syntax.h"
#include "grammar/tools.h"

enum {
    LW_MOST_CALLS = 64 /* in a reply */
};

typedef enum lw_thought_start {
    LW_THOUGHT_MAY_COME,
    LW_THOUGHT_IS_OPEN, /* the prompt has opened it */
    LW_THOUGHT_IS_OVER
} lw_thought_start;

/* What a reply may have. Each may be NULL. */
typedef struct lw_reply_form {
    const lw_schema *schema; /* of its text */
    const lw_thought_marks *marks;
    lw_thought_start thought;
    const lw_tools *tools; /* which need a syntax */
    const lw_call_syntax *syntax;
    lw_string prefix; /* that the prompt has of it already */
} lw_reply_form;

/* Valid UTF-8, with a NUL after it. */
typedef struct lw_reply_text {
    char *text; /* NULL while it is empty */
    size_t length;
    size_t capacity;
    lw_utf8_repair repair;
} lw_reply_text;

typedef struct lw_reply_call {
    const char *name;
    lw_reply_text arguments;
    bool is_complete;
} lw_reply_call;

/* How far a reply has come. A copy can try another way. */
typedef struct lw_reply_place {
    lw_json_match json;
    lw_json_match string; /* a value in XML, read as a string; `json` reads it as any other type */
    unsigned phase;
    bool may_think;
    bool has_text;      /* in this phase */
    size_t line_ends;   /* that are held back, since markup may follow */
    const char *marker; /* that the bytes which are held back begin */
    size_t held;
    const lw_call_form *form;
    size_t calls;
} lw_reply_place;

/* All zeros can be closed. */
typedef struct lw_reply_reader {
    lw_reply_place place;
    lw_reply_form form;
    lw_matcher matcher;
    char **names; /* of the tools, each with what follows it */
    size_t name_count;
    lw_status status;
    /* The caller sets it while it seeks a token in place of the model's own. That must not begin a thought,
     * in which a model would be free of the schema, and need never end. */
    bool is_steered;

    /* The caller may empty the first two. */
    lw_reply_text reasoning;
    lw_reply_text text;
    lw_reply_call *calls; /* room for LW_MOST_CALLS */
    size_t call_count;
    lw_reply_text undecided; /* that value in XML, while it may be either */
} lw_reply_reader;

/* What the form points to must outlive the reader. Close that whether or not this succeeds. */
lw_status lw_reply_open(lw_reply_reader *out, const lw_reply_form *form);
void lw_reply_close(lw_reply_reader *reader);

/* These take a token's bytes. A special token's can only be markup; one that is no part of any is passed over
 * in free text. The first changes nothing, and the second needs bytes that it allows. */
bool lw_reply_allows(lw_reply_reader *reader, lw_string bytes, bool is_special);
lw_status lw_reply_add(lw_reply_reader *reader, lw_string bytes, bool is_special);

bool lw_reply_may_end(const lw_reply_reader *reader);
bool lw_reply_must_end(const lw_reply_reader *reader);

/* Gives out what is held back, however the reply ended. */
lw_status lw_reply_finish(lw_reply_reader *reader);

#endif
