/* What the tape costs, and whether it finds planted facts among their look-alikes. The texts are repeated
 * until the tape has TOKENS tokens. With -q, it shows the passages for one question instead.
 *
 *     longwave-lookup [-n TOKENS] [-q QUESTION] MODEL FILE... */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/select.h"
#include "tape/frame.h"
#include "tape/tape.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/tokens.h"

enum {
    KINDS = 8,
    FACTS = KINDS * KINDS,
    BUDGET = 512,
    LINE_BYTES = 128,
    PAGE_BYTES = 900,
    MOST_FILE_BYTES = 1 << 30
};

static const char *const colours[KINDS] = {"red",   "blue", "green", "white",
                                           "black", "grey", "brown", "golden"};
static const char *const birds[KINDS] = {"falcon", "heron", "swan", "raven",
                                         "owl",    "lark",  "dove", "swallow"};

typedef struct bench {
    uint64_t wanted;
    const char *question;
    lw_tokenizer *tokenizer;
    lw_tape *tape;
    lw_token_list text;
    lw_token_list fact;
    char page[PAGE_BYTES + 1]; /* the start of the first file */
    uint64_t starts[FACTS];
    uint64_t ends[FACTS];
} bench;

static lw_status add_file(bench *b, const char *path)
{
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_file_read_all(&text, &length, path, MOST_FILE_BYTES));
    if (!b->page[0]) {
        memcpy(b->page, text, lw_min(length, PAGE_BYTES));
    }
    lw_status status = lw_encode_whole(b->tokenizer, text, length, LW_SPAN_TEXT, lw_token_list_add, &b->text);
    free(text);
    return status;
}

/* The facts lie evenly apart, wherever in a sentence that is. */
static lw_status fill(bench *b)
{
    double seconds = 0;
    uint64_t resident = lw_resident_bytes();
    LW_TRY(lw_tape_create(&b->tape, b->tokenizer, NULL, UINT64_MAX));
    for (size_t f = 0, at = 0; f < FACTS; f++) {
        char line[LINE_BYTES];
        int length = snprintf(line, sizeof line, "\nThe code of the %s %s is %zu.\n", colours[f % KINDS],
                              birds[f / KINDS], 10007 + 1301 * f);
        b->fact.count = 0;
        LW_TRY(
            lw_encode_whole(b->tokenizer, line, (size_t)length, LW_SPAN_TEXT, lw_token_list_add, &b->fact));

        double start = lw_seconds();
        b->starts[f] = lw_tape_end(b->tape);
        LW_TRY(lw_tape_append(b->tape, b->fact.items, b->fact.count));
        b->ends[f] = lw_tape_end(b->tape);
        for (uint64_t goal = b->wanted * (f + 1) / FACTS; lw_tape_end(b->tape) < goal;) {
            size_t count = lw_min(goal - lw_tape_end(b->tape), b->text.count - at);
            LW_TRY(lw_tape_append(b->tape, b->text.items + at, count));
            at = (at + count) % b->text.count;
        }
        seconds += lw_seconds() - start;
    }
    double tokens = (double)lw_tape_end(b->tape);
    printf("tape: %.0f tokens, %.2f bytes and %.3f us a token\n", tokens,
           (double)lw_tape_file_bytes(b->tape) / tokens, 1e6 * seconds / tokens);
    printf("memory: %zu KiB by its own count; the process grew by %.0f KiB\n",
           lw_tape_resident_bytes() / 1024, ((double)lw_resident_bytes() - (double)resident) / 1024);
    return LW_OK;
}

static lw_status ask(lw_tape_found *found, double *seconds, const bench *b, const char *question)
{
    lw_tape_query query = {
        .text = question, .length = strlen(question), .before = UINT64_MAX, .budget = BUDGET};
    double start = lw_seconds();
    LW_TRY(lw_tape_look_up(found, b->tape, &query));
    *seconds = lw_seconds() - start;
    return LW_OK;
}

/* Without the line breaks around the fact. */
static bool has_fact(const bench *b, const lw_tape_found *found, size_t f)
{
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        if (p->start <= b->starts[f] + 1 && p->start + p->count >= b->ends[f] - 1) {
            return true;
        }
    }
    return false;
}

/* Asks for every fact, with other words before and after the question. */
static lw_status measure(const bench *b, const char *name, const char *before, const char *after)
{
    double seconds[FACTS];
    size_t right = 0;
    size_t passages = 0;
    for (size_t f = 0; f < FACTS; f++) {
        char question[PAGE_BYTES + 2 * LINE_BYTES];
        (void)snprintf(question, sizeof question, "%s\nWhat is the code of the %s %s? %s", before,
                       colours[f % KINDS], birds[f / KINDS], after);
        lw_tape_found found;
        LW_TRY(ask(&found, &seconds[f], b, question));
        right += has_fact(b, &found, f);
        passages += found.count;
    }
    lw_sort_doubles(seconds, FACTS);
    printf("%s: found %zu of %d, in %.1f passages each; median %.1f ms, worst %.1f ms\n", name, right, FACTS,
           (double)passages / FACTS, 1e3 * seconds[FACTS / 2], 1e3 * seconds[FACTS - 1]);
    return LW_OK;
}

static lw_status show(const bench *b)
{
    lw_tape_found found;
    double seconds = 0;
    LW_TRY(ask(&found, &seconds, b, b->question));
    printf("%zu passages in %.1f ms\n", found.count, 1e3 * seconds);
    for (const lw_tape_passage *p = found.passages; p < found.passages + found.count; p++) {
        lw_token ids[BUDGET];
        LW_TRY(lw_tape_read(ids, b->tape, p->start, p->count));
        printf("\n[at %" PRIu64 ", score %.1f] ", p->start, p->score);
        for (size_t i = 0; i < p->count; i++) {
            lw_string text = lw_tape_frame_text(&b->tokenizer->vocabulary, (lw_tape_frame)ids[i]);
            printf("%.*s", (int)text.length, text.text);
        }
        putchar('\n');
    }
    return LW_OK;
}

static lw_status run(bench *b, char *const *paths)
{
    LW_TRY(lw_tokenizer_load(&b->tokenizer, paths[0]));
    while (*++paths) {
        LW_TRY(add_file(b, *paths));
    }
    if (b->text.count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the files hold no text");
    }
    LW_TRY(fill(b));
    if (b->question) {
        return show(b);
    }
    LW_TRY(measure(b, "plain question", "", ""));
    LW_TRY(measure(b, "among common words", "It was not that he had to be with her, as you and I have been.",
                   "If it is so, do tell me all of it at once."));
    return measure(b, "after a pasted page", b->page, "");
}

int main(int argc, char **argv)
{
    bench b = {.wanted = 10000000};
    bool valid = true;
    for (int option = 0; (option = getopt(argc, argv, "n:q:")) != -1;) {
        if (option == 'n') {
            char *end = NULL;
            b.wanted = strtoull(optarg, &end, 10);
            valid = valid && *end == '\0' && b.wanted > 0 && b.wanted <= UINT32_MAX;
        } else if (option == 'q') {
            b.question = optarg;
        } else {
            valid = false;
        }
    }
    if (!valid || argc - optind < 2) {
        (void)fputs("usage: longwave-lookup [-n TOKENS] [-q QUESTION] MODEL FILE...\n", stderr);
        return 2;
    }
    lw_status status = run(&b, argv + optind);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-lookup: %s\n", lw_last_error());
    }
    lw_tape_free(b.tape);
    lw_tokenizer_free(b.tokenizer);
    free(b.text.items);
    free(b.fact.items);
    return status != LW_OK;
}
