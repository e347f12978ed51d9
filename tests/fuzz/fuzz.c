/* libFuzzer's entry points. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/numbers.h"

enum {
    MOST_SEEDS = 256,
    MOST_ARGUMENTS = 64,
    NEXT_BYTES = sizeof FUZZ_NEXT - 1
};

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t length, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t length, size_t room);

static char *folder;
static test_path seed_folder;
static lw_string seeds[MOST_SEEDS];
static size_t seed_count;

const char *fuzz_folder(void)
{
    return folder;
}

static void add_seed(lw_string input, bool is_good)
{
    if (fuzz_this.run(input) != is_good) {
        fail_msg("seed %zu is %s: %s", seed_count, is_good ? "refused" : "accepted", lw_last_error());
    }
    char name[32];
    (void)snprintf(name, sizeof name, "%zu", seed_count);
    test_write_file(seed_folder.text, name, input.text, input.length);
    assert_true(seed_count < MOST_SEEDS);
    seeds[seed_count++] = (lw_string){fuzz_copy(input), input.length};
}

void fuzz_seed(const void *bytes, size_t length)
{
    add_seed((lw_string){bytes, length}, true);
}

void fuzz_seed_text(const char *text)
{
    fuzz_seed(text, strlen(text));
}

void fuzz_seed_json(const char *text)
{
    char *copy = fuzz_copy((lw_string){text, strlen(text)});
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    fuzz_seed_text(copy);
    free(copy);
}

void fuzz_seed_refused(const char *text)
{
    add_seed((lw_string){text, strlen(text)}, false);
}

lw_string fuzz_take(lw_string *rest)
{
    const char *next = memmem(rest->text, rest->length, FUZZ_NEXT, NEXT_BYTES);
    lw_string piece = {rest->text, next ? (size_t)(next - rest->text) : rest->length};
    size_t taken = piece.length + (next ? NEXT_BYTES : 0);
    *rest = (lw_string){rest->text + taken, rest->length - taken};
    return piece;
}

test_path fuzz_place(const char *name, lw_string piece)
{
    if (piece.length > 0) {
        return test_write_file(folder, name, piece.text, piece.length);
    }
    test_path path = test_join(folder, name);
    (void)unlink(path.text);
    return path;
}

char *fuzz_copy(lw_string piece)
{
    char *copy = calloc(piece.length + 1, 1);
    assert_non_null(copy);
    return memcpy(copy, piece.text, piece.length);
}

bool fuzz_ok(lw_status status)
{
    if (status == LW_ERROR_MEMORY || (status != LW_OK && *lw_last_error() == '\0')) {
        fail_msg("status %d: \"%s\"", (int)status, lw_last_error());
    }
    return status == LW_OK;
}

static void remove_folder(void)
{
    test_folder_remove(folder);
}

/* The seeds join the folders that are named. Files that are named are only tried. */
static void offer_seeds(int *count, char ***arguments)
{
    static char *longer[MOST_ARGUMENTS + 2];
    assert_true(*count <= MOST_ARGUMENTS);
    for (int i = 0; i < *count; i++) {
        longer[i] = (*arguments)[i];
        if (i > 0 && lw_is_file(longer[i])) {
            return;
        }
    }
    longer[(*count)++] = seed_folder.text;
    *arguments = longer;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    assert_int_equal(setenv("CMOCKA_TEST_ABORT", "1", 1), 0);
    if (access("/dev/shm", W_OK) == 0) {
        assert_int_equal(setenv("TMPDIR", "/dev/shm", 0), 0);
    }
    json_object_seed(1);
    folder = test_folder_create();
    assert_int_equal(atexit(remove_folder), 0);
    seed_folder = test_join(folder, "seeds");
    assert_int_equal(mkdir(seed_folder.text, S_IRWXU), 0);
    fuzz_this.prepare();
    offer_seeds(count, arguments);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    lw_set_error("%s", "");
    (void)fuzz_this.run((lw_string){(const char *)data, length});
    return 0;
}

/* The longer, the likelier. */
static lw_string pick_piece(lw_string input, uint64_t *random)
{
    const char *aim = input.text + lw_random_next(random) % (input.length + 1);
    lw_string piece = fuzz_take(&input);
    while (input.text <= aim && input.length > 0) {
        piece = fuzz_take(&input);
    }
    return piece;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t length, size_t room, unsigned seed)
{
    uint64_t random = seed;
    if (!fuzz_this.mutate || lw_random_next(&random) % 3 == 0) {
        return LLVMFuzzerMutate(data, length, room);
    }
    lw_string old = pick_piece((lw_string){(const char *)data, length}, &random);
    lw_string donor = pick_piece(seeds[lw_random_next(&random) % seed_count], &random);
    test_bytes piece = {0};
    test_put(&piece, old.text, old.length);
    bool changed = fuzz_this.mutate(&piece, donor, &random) && length - old.length + piece.length <= room;
    if (changed) {
        size_t start = (size_t)(old.text - (const char *)data);
        memmove(data + start + piece.length, old.text + old.length, length - start - old.length);
        memcpy(data + start, piece.data, piece.length);
    }
    free(piece.data);
    return changed ? length - old.length + piece.length : LLVMFuzzerMutate(data, length, room);
}
