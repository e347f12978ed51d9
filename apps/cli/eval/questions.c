#include "cli/eval/questions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "cli/setup/input.h"
#include "formats/json.h"

enum {
    MOST_LINE_BYTES = 1 << 20,
    MOST_DOC_BYTES = 1 << 30
};

cli_span cli_span_of(const json_t *pair)
{
    return (cli_span){(size_t)json_integer_value(json_array_get(pair, 0)),
                      (size_t)json_integer_value(json_array_get(pair, 1))};
}

static bool is_span(const json_t *pair)
{
    json_int_t start = 0;
    json_int_t end = 0;
    return json_unpack((json_t *)pair, "[II!]", &start, &end) == 0 && start >= 0 && start < end;
}

static lw_status check(cli_question *out, const lw_json *json)
{
    json_t *answers = NULL;
    json_t *evidence = NULL;
    LW_TRY(lw_json_string(&out->doc, NULL, json, "doc", LW_REQUIRED));
    LW_TRY(lw_json_string(&out->words.text, NULL, json, "question", LW_REQUIRED));
    LW_TRY(lw_json_array(&answers, json, "answers", LW_REQUIRED));
    LW_TRY(lw_json_array(&evidence, json, "evidence", LW_OPTIONAL));
    out->words.length = strlen(out->words.text);
    for (size_t i = 0; i < lw_max(1, json_array_size(answers)); i++) {
        if (!json_is_string(json_array_get(answers, i))) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: answers must be one or more strings", json->file);
        }
    }
    const json_t *answer_span = lw_json_find(json, "answer_span");
    bool are_spans = !answer_span || is_span(answer_span);
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        are_spans = are_spans && is_span(json_array_get(evidence, i));
    }
    return are_spans ? LW_OK
                     : LW_FAIL(LW_ERROR_FORMAT,
                               "%s: answer_span and each item of evidence must be [start, end], in bytes",
                               json->file);
}

static bool passes(const json_t *json, const cli_texts *conditions)
{
    for (size_t i = 0; i < conditions->count; i++) {
        const char *key = conditions->items[i];
        size_t length = strcspn(key, "=");
        const char *value = json_string_value(json_object_getn(json, key, length));
        if (!value || strcmp(value, key + length + 1) != 0) {
            return false;
        }
    }
    return true;
}

typedef struct line_reader {
    const cli_settings *settings;
    lw_text_file *file;
    char *text; /* of the line so far */
    size_t length;
    uint64_t line;
} line_reader;

static lw_status end_line(cli_questions *all, line_reader *r)
{
    size_t length = r->length;
    r->text[length] = '\0';
    r->length = 0;
    r->line++;
    if (strspn(r->text, " \t\n") == length) {
        return LW_OK;
    }
    LW_TRY(LW_RESERVE(all->items, all->capacity, all->count + 1));
    char *place = lw_format("%s, line %" PRIu64, lw_text_file_name(r->file), r->line);
    lw_json json = {0};
    cli_question question = {.line = r->line};
    lw_status status = place ? lw_json_parse(&json, r->text, length, place) : LW_ERROR_MEMORY;
    status = status == LW_OK ? check(&question, &json) : status;
    if (status == LW_OK && passes(json.node, &r->settings->conditions)) {
        question.json = json_incref(json.node);
        all->items[all->count++] = question;
    }
    lw_json_free(&json);
    free(place);
    return status;
}

static lw_status read_lines(cli_questions *all, line_reader *r)
{
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_text_file_next(&text, &length, r->file));
        if (length == 0) {
            return end_line(all, r);
        }
        for (size_t i = 0; i < length; i++) {
            if (r->length == MOST_LINE_BYTES && text[i] != '\n') {
                return LW_FAIL(LW_ERROR_FORMAT, "%s, line %" PRIu64 ": it has more than %d bytes",
                               lw_text_file_name(r->file), r->line + 1, MOST_LINE_BYTES);
            }
            r->text[r->length] = text[i];
            r->length += text[i] != '\n';
            LW_TRY(text[i] == '\n' ? end_line(all, r) : LW_OK);
        }
    }
}

static int by_doc(const void *left, const void *right)
{
    const cli_question *a = left;
    const cli_question *b = right;
    int order = strcmp(a->doc, b->doc);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* A larger draw with the same seed has the questions of a smaller one. */
static void draw(cli_questions *all, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = i + lw_random_next(&seed) % (all->count - i);
        cli_question drawn = all->items[other];
        all->items[other] = all->items[i];
        all->items[i] = drawn;
    }
    while (all->count > count) {
        json_decref(all->items[--all->count].json);
    }
}

lw_status cli_questions_read(cli_questions *out, const cli_settings *settings)
{
    *out = (cli_questions){0};
    for (size_t i = 0; i < settings->conditions.count; i++) {
        if (!strchr(settings->conditions.items[i], '=')) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "--where needs KEY=VALUE, not '%s'",
                           settings->conditions.items[i]);
        }
    }
    line_reader r = {settings, .text = lw_alloc(MOST_LINE_BYTES + 1, 1)};
    lw_status status =
        r.text ? cli_input_open(&r.file, settings->argument, cli_documents(settings)) : LW_ERROR_MEMORY;
    status = status == LW_OK ? read_lines(out, &r) : status;
    lw_text_file_free(r.file);
    free(r.text);
    LW_TRY(status);
    if (out->count == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s has no question%s", settings->argument,
                       settings->conditions.count > 0 ? " that passes --where" : "");
    }
    draw(out, settings->questions ? lw_min(settings->questions, out->count) : out->count,
         settings->fact_seed);
    qsort(out->items, out->count, sizeof *out->items, by_doc);
    return LW_OK;
}

void cli_questions_free(cli_questions *questions)
{
    for (size_t i = 0; i < questions->count; i++) {
        json_decref(questions->items[i].json);
    }
    free(questions->items);
}

static bool lies_within(const json_t *pair, const char *text, size_t length)
{
    cli_span span = cli_span_of(pair);
    return span.end <= length && lw_utf8_is_valid(text + span.start, span.end - span.start);
}

static lw_status check_doc(const char *text, size_t length, const char *path, const cli_question *first,
                           const cli_question *end)
{
    if (!lw_utf8_is_valid(text, length)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: evidence is given in bytes, so the text must be UTF-8", path);
    }
    for (const cli_question *question = first; question < end; question++) {
        const json_t *evidence = json_object_get(question->json, "evidence");
        bool fits = lies_within(json_object_get(question->json, "answer_span"), text, length);
        for (size_t i = 0; i < json_array_size(evidence); i++) {
            fits = fits && lies_within(json_array_get(evidence, i), text, length);
        }
        if (!fits) {
            return LW_FAIL(LW_ERROR_FORMAT,
                           "%s: the question on line %" PRIu64
                           " has a span that ends past this text, or within a character",
                           path, question->line);
        }
    }
    return LW_OK;
}

lw_status cli_read_doc(char **out, size_t *length, const char *questions_path, const cli_question *first,
                       const cli_question *end)
{
    *out = NULL;
    const char *slash = first->doc[0] == '/' ? NULL : strrchr(questions_path, '/');
    char *path =
        lw_format("%.*s%s", slash ? (int)(slash + 1 - questions_path) : 0, questions_path, first->doc);
    lw_status status = path ? lw_file_read_all(out, length, path, MOST_DOC_BYTES) : LW_ERROR_MEMORY;
    status = status == LW_OK ? check_doc(*out, *length, path, first, end) : status;
    free(path);
    return status;
}
