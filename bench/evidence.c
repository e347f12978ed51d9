/* How often a look-up finds the evidence for people's questions. The model does not run: it gives its
 * tokenizer, and other words for those of a question.
 *
 *     longwave-evidence [-b BUDGET] [-l LEAST] [-o OVERHEAD] [-e EVERY] [-c] [-n] [-v] MODEL QUESTIONS.jsonl
 *
 * A line has `doc`, a file beside the questions; `question`; and `evidence`, a list of [start, end) byte
 * offsets. The evidence is found if the passages cover `answer_span`, or where there is none, 100 bytes or
 * half of one range. Questions with no evidence are passed over.
 *
 * -e takes every so many questions, -c gives each a stretch from elsewhere in the text as its context, -n
 * leaves related words out, and -v prints the passages. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json.h"
#include "model/model.h"
#include "stream/recall/related.h"
#include "tape/frame.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/tokens.h"

enum {
    MOST_FILE_BYTES = 1 << 30,
    ENOUGH_BYTES = 100,
    CONTEXT_TOKENS = 48
};

typedef struct bench {
    lw_tape_query query;
    size_t every;
    bool with_context;
    bool is_verbose;
    const char *path;
    lw_model *model;
    lw_related related;
    lw_tape *tape;

    char *doc; /* the one on the tape */
    char *text;
    size_t *offsets; /* of each token, and of the end */

    size_t asked;
    size_t found;
    size_t matches[LW_MATCH_STRONG + 1];
    size_t passages;
    size_t tokens;
    double seconds;
} bench;

static lw_status fill(bench *b, const char *path, lw_token_list *tokens)
{
    size_t length = 0;
    LW_TRY(lw_file_read_all(&b->text, &length, path, MOST_FILE_BYTES));
    LW_TRY(lw_encode_whole(b->model->tokenizer, b->text, length, LW_SPAN_TEXT, lw_token_list_add, tokens));
    b->offsets = lw_alloc(tokens->count + 1, sizeof(size_t));
    if (!b->offsets) {
        return LW_ERROR_MEMORY;
    }
    for (size_t i = 0; i < tokens->count; i++) {
        lw_string text =
            lw_tape_frame_text(&b->model->tokenizer->vocabulary, (lw_tape_frame)tokens->items[i]);
        b->offsets[i + 1] = lw_min(b->offsets[i] + text.length, length);
    }
    lw_tape_clear(b->tape);
    return lw_tape_append(b->tape, tokens->items, tokens->count);
}

static void drop_doc(bench *b)
{
    free(b->doc);
    free(b->text);
    free(b->offsets);
    b->doc = b->text = NULL;
    b->offsets = NULL;
}

static lw_status load_doc(bench *b, const char *doc)
{
    if (b->doc && strcmp(b->doc, doc) == 0) {
        return LW_OK;
    }
    drop_doc(b);
    const char *slash = strrchr(b->path, '/');
    char *path = lw_format("%.*s%s", slash ? (int)(slash + 1 - b->path) : 0, b->path, doc);
    b->doc = lw_format("%s", doc);
    lw_token_list tokens = {0};
    lw_status status = path && b->doc ? fill(b, path, &tokens) : LW_ERROR_MEMORY;
    free(tokens.items);
    free(path);
    return status;
}

static bool covers(const bench *b, const lw_tape_found *found, const json_t *span, bool wholly)
{
    size_t start = (size_t)json_integer_value(json_array_get(span, 0));
    size_t end = (size_t)json_integer_value(json_array_get(span, 1));
    size_t covered = 0;
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        size_t from = lw_max(start, b->offsets[p->start]);
        covered += lw_max(from, lw_min(end, b->offsets[p->start + p->count])) - from;
    }
    return wholly ? covered == end - start : covered >= ENOUGH_BYTES || 2 * covered >= end - start;
}

static void print_range(const bench *b, const char *format, lw_tape_range range)
{
    printf("%s%.*s", format, (int)(b->offsets[range.end] - b->offsets[range.start]),
           b->text + b->offsets[range.start]);
}

static void show(const bench *b, const lw_tape_found *found, bool is_found)
{
    static const char *const names[] = {"none", "weak", "strong"};
    printf("=== %s: %s, %s%s\n", b->query.text, is_found ? "found" : "missed", names[found->match],
           found->is_crowded ? ", crowded" : "");
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        printf("--- %zu to %zu, score %.1f", b->offsets[p->start], b->offsets[p->start + p->count], p->score);
        print_range(b, p->heading.start < p->heading.end ? ", under " : "\n", p->heading);
        print_range(b, "", (lw_tape_range){p->start, p->start + p->count});
        putchar('\n');
    }
}

static lw_status ask(bench *b, const lw_json *line)
{
    const char *doc = NULL;
    json_t *evidence = NULL;
    json_t *answer = NULL;
    LW_TRY(lw_json_string(&doc, NULL, line, "doc", LW_REQUIRED));
    LW_TRY(lw_json_string(&b->query.text, &b->query.length, line, "question", LW_REQUIRED));
    LW_TRY(lw_json_array(&evidence, line, "evidence", LW_OPTIONAL));
    LW_TRY(lw_json_array(&answer, line, "answer_span", LW_OPTIONAL));
    if (json_array_size(evidence) == 0) {
        return LW_OK;
    }
    LW_TRY(load_doc(b, doc));
    if (b->with_context) {
        uint64_t start = lw_random_next(&(uint64_t){b->asked}) % lw_max(lw_tape_end(b->tape), 1);
        b->query.context = (lw_tape_range){start, start + CONTEXT_TOKENS};
    }
    lw_tape_found found;
    b->seconds -= lw_seconds();
    LW_TRY(lw_tape_look_up(&found, b->tape, &b->query));
    b->seconds += lw_seconds();

    bool is_found = answer && covers(b, &found, answer, true);
    for (size_t i = 0; !answer && i < json_array_size(evidence); i++) {
        is_found |= covers(b, &found, json_array_get(evidence, i), false);
    }
    b->asked++;
    b->found += is_found;
    b->matches[found.match]++;
    b->passages += found.count;
    for (size_t i = 0; i < found.count; i++) {
        b->tokens += found.passages[i].count;
    }
    if (b->is_verbose) {
        show(b, &found, is_found);
    }
    return LW_OK;
}

static lw_status ask_all(bench *b, char *lines)
{
    size_t number = 0;
    for (char *text = NULL; (text = strsep(&lines, "\n")) != NULL;) {
        if (*text && number++ % b->every == 0) {
            lw_json line = {0};
            lw_status status = lw_json_parse(&line, text, strlen(text), b->path);
            status = status == LW_OK ? ask(b, &line) : status;
            lw_json_free(&line);
            LW_TRY(status);
        }
    }
    double asked = (double)lw_max(b->asked, 1);
    printf(
        "found %.3f of %zu; strong %.3f, weak %.3f, none %.3f; %.1f passages, %.0f tokens and %.1f ms each\n",
        (double)b->found / asked, b->asked, (double)b->matches[LW_MATCH_STRONG] / asked,
        (double)b->matches[LW_MATCH_WEAK] / asked, (double)b->matches[LW_MATCH_NONE] / asked,
        (double)b->passages / asked, (double)b->tokens / asked, 1e3 * b->seconds / asked);
    return LW_OK;
}

static lw_status run(bench *b, const char *model)
{
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.threads = 1;
    LW_TRY(lw_model_load(&b->model, model, &options));
    b->related.model = b->model;
    b->query.user = &b->related;
    LW_TRY(lw_tape_create(&b->tape, b->model->tokenizer, NULL, UINT64_MAX));
    char *lines = NULL;
    LW_TRY(lw_file_read_all(&lines, &(size_t){0}, b->path, MOST_FILE_BYTES));
    lw_status status = ask_all(b, lines);
    free(lines);
    return status;
}

static bool take_option(bench *b, int option)
{
    static const char counted[] = "bloe";
    size_t *counts[] = {&b->query.budget, &b->query.least, &b->query.overhead, &b->every};
    const char *letter = strchr(counted, option);
    if (letter) {
        char *end = NULL;
        *counts[letter - counted] = strtoul(optarg, &end, 10);
        return *end == '\0' && b->every > 0;
    }
    b->with_context |= option == 'c';
    b->is_verbose |= option == 'v';
    b->query.related = option == 'n' ? NULL : b->query.related;
    return option != '?';
}

int main(int argc, char **argv)
{
    bench b = {.query = {.before = UINT64_MAX, .budget = 512, .related = lw_related_find}, .every = 1};
    bool valid = true;
    for (int option = 0; (option = getopt(argc, argv, "b:l:o:e:cnv")) != -1;) {
        valid = take_option(&b, option) && valid;
    }
    if (!valid || argc - optind != 2) {
        (void)fputs("usage: longwave-evidence [-b BUDGET] [-l LEAST] [-o OVERHEAD] [-e EVERY] [-c] [-n] [-v] "
                    "MODEL QUESTIONS.jsonl\n",
                    stderr);
        return 2;
    }
    b.path = argv[optind + 1];
    lw_status status = run(&b, argv[optind]);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-evidence: %s\n", lw_last_error());
    }
    drop_doc(&b);
    lw_tape_free(b.tape);
    lw_model_free(b.model);
    return status != LW_OK;
}
