/* What the fuzzers share. A failed assertion ends the process, and libFuzzer keeps the input.
 *
 * An input is a run of pieces with FUZZ_NEXT between them, such as the files of a folder. */
#ifndef LW_TESTS_FUZZ_H
#define LW_TESTS_FUZZ_H

#include "support/unit.h"
#include "support/writers.h"
#include "tokenizer/spelling.h"

#define FUZZ_NEXT "\n====\n"

typedef struct fuzz_target {
    /* Runs once, and makes the seeds. */
    void (*prepare)(void);
    /* Returns whether the input was accepted, and its result could be used. */
    bool (*run)(lw_string input);
    /* NULL, or one of mutate.h, which takes turns with libFuzzer's own changes. */
    bool (*mutate)(test_bytes *piece, lw_string donor, uint64_t *random);
} fuzz_target;

/* Each fuzzer defines this. */
extern const fuzz_target fuzz_this;

/* A temporary folder, in memory if possible. */
const char *fuzz_folder(void);

/* A seed must be accepted, so that no change to a format leaves its fuzzer outside the door. */
void fuzz_seed(const void *bytes, size_t length);
void fuzz_seed_text(const char *text);
void fuzz_seed_json(const char *text); /* ' stands for " */
void fuzz_seed_refused(const char *text);

/* Takes the first piece off `rest`. Past the last, pieces are empty. */
lw_string fuzz_take(lw_string *rest);

/* Puts the piece into the folder. If it is empty, there is no such file. */
test_path fuzz_place(const char *name, lw_string piece);

/* With a NUL after it, and no room beyond that. Release it with free(). */
char *fuzz_copy(lw_string piece);

/* Whether a call succeeded. A failure must have a message, and no small input may exhaust the memory. */
bool fuzz_ok(lw_status status);

#endif
