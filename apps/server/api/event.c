#include "server/api/event.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/json_text.h"
#include "stream/stream.h"

enum {
    LOGPROB_DIGITS = 9 /* all that a float has */
};

char *server_print_json(const char *before, json_t *value, const char *after)
{
    char *json = lw_json_to_text(value, JSON_COMPACT | JSON_REAL_PRECISION(LOGPROB_DIGITS));
    json_decref(value);
    char *text = json ? lw_format("%s%s%s", before, json, after) : NULL;
    free(json);
    return text;
}

char *server_print_comment(const server_event *note)
{
    char comment[64];
    (void)snprintf(comment, sizeof comment, ": %.*s%s", (int)note->text.length, note->text.text,
                   note->state ? " " : "");
    return note->state ? server_print_json(comment, json_incref(note->state), "\n\n")
                       : lw_format("%s\n\n", comment);
}

server_fault server_fault_of(lw_status status)
{
    if (status == LW_ERROR_MEMORY) {
        return (server_fault){503, "out_of_memory", .message = lw_last_error()};
    }
    return (server_fault){status == LW_ERROR_ARGUMENT ? 400 : 500, .message = lw_last_error(),
                          .is_grave = status == LW_ERROR_NUMERIC || status == LW_ERROR_DEVICE};
}

static json_t *make_counts(const lw_stream_info *state, size_t reused)
{
    uint64_t pinned = state->pinned < state->tokens ? state->pinned : state->tokens;
    return json_pack("{sI sI sI sI sI sI}", "exact_tokens", (json_int_t)state->exact_tokens, "folded_tokens",
                     (json_int_t)state->folded_tokens, "dropped_tokens", (json_int_t)state->dropped_tokens,
                     "skimmed_tokens", (json_int_t)state->skimmed_tokens, "pinned_tokens", (json_int_t)pinned,
                     "reused_tokens", (json_int_t)reused);
}

static json_t *list_warnings(const lw_stream *stream, size_t unpinned, lw_finish finish, json_t *given)
{
    json_t *list = given ? json_copy(given) : json_array();
    if (unpinned > 0) {
        list = lw_json_append(
            list,
            json_sprintf(
                "the system prompt is too long to pin whole, so its last %zu tokens are held like other text",
                unpinned));
    }
    lw_recall_info tape = lw_recall_info_of(stream);
    if (*tape.message) {
        char line[2 * LW_ERROR_BYTES];
        (void)snprintf(line, sizeof line, "%s%s", tape.state == LW_RECALL_FAILED ? "recall is off: " : "",
                       tape.message);
        list = lw_json_append(list, lw_json_text(line));
    }
    if (finish == LW_FINISH_LOOP) {
        list = lw_json_append(list, json_string("the reply had fallen into a loop, and was stopped"));
    }
    return list;
}

/* As a list and, if there are any, on one line. */
static json_t *add_warnings(json_t *object, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *before = i > 0 ? json_string_value(json_object_get(object, "warning")) : NULL;
        object = lw_json_set(object, "warning",
                             json_sprintf("%s%s%s", before ? before : "", before ? "; " : "",
                                          json_string_value(json_array_get(list, i))));
    }
    return lw_json_set(object, "warnings", list);
}

json_t *server_describe_state(const lw_stream *stream, const server_usage *usage, size_t unpinned,
                              lw_finish finish, json_t *warnings)
{
    lw_stream_info state = lw_stream_info_of(stream);
    json_t *object = make_counts(&state, usage->reused);
    object = lw_json_set(object, "recalled_tokens", json_integer((json_int_t)usage->recalled));
    object = lw_json_set(object, "state_bytes", json_integer((json_int_t)state.state_bytes));
    object = server_add_recall(object, stream);
    return add_warnings(object, list_warnings(stream, unpinned, finish, warnings));
}

json_t *server_describe_progress(const server_progress *progress)
{
    static const char *const phases[] = {[SERVER_QUEUED] = "queued",
                                         [SERVER_READING] = "reading",
                                         [SERVER_READING_ALL] = "reading_all",
                                         [SERVER_GENERATING] = "generating"};

    uint64_t read = progress->phase == SERVER_GENERATING ? progress->prompt_tokens : progress->state.tokens;
    read = progress->phase == SERVER_READING_ALL ? progress->passed_tokens : read;
    json_t *object = make_counts(&progress->state, progress->reused_tokens);
    object = lw_json_set(object, "phase", json_string(phases[progress->phase]));
    object = lw_json_set(object, "read_tokens", json_integer((json_int_t)read));
    object = lw_json_set(object, "unread_tokens", json_integer((json_int_t)progress->unread_tokens));
    return lw_json_set(object, "prompt_tokens", json_integer((json_int_t)progress->prompt_tokens));
}

static json_t *list_passages(const lw_stream *stream)
{
    json_t *list = json_array();
    lw_passage passage = LW_PASSAGE_INIT;
    for (size_t i = 0;
         i < lw_recall_info_of(stream).passages && lw_stream_get_passage(&passage, stream, i) == LW_OK; i++) {
        list = lw_json_append(
            list,
            json_pack("{so ss ss% sI sI sI sI}", "source", lw_json_text(passage.source), "heading",
                      passage.heading, "text", passage.text, passage.length, "first_line",
                      (json_int_t)passage.first_line, "last_line", (json_int_t)passage.last_line,
                      "first_token", (json_int_t)passage.first_token, "tokens", (json_int_t)passage.tokens));
    }
    return list;
}

json_t *server_add_recall(json_t *object, const lw_stream *stream)
{
    static const char *const lookups[] = {[LW_LOOKUP_NONE] = "none",
                                          [LW_LOOKUP_FOUND] = "found",
                                          [LW_LOOKUP_EMPTY] = "empty",
                                          [LW_LOOKUP_WHOLE] = "whole"};

    lw_recall_info info = lw_recall_info_of(stream);
    object = lw_json_set(object, "lookup", json_string(lookups[info.lookup]));
    object = lw_json_set(object, "needs_whole", json_boolean(info.needs_whole));
    return lw_json_set(object, "recalled", list_passages(stream));
}
