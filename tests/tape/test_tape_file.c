/* The file: its privacy, and what happens when it fails. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tape/deck.h"
#include "tape/seal.h"
#include "tokenizer/tokenizer.h"

/* The one open file in a folder. */
static int descriptor_in(const char *folder)
{
    char real[PATH_MAX];
    assert_non_null(realpath(folder, real));
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        char link[64];
        char target[PATH_MAX] = {0};
        (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (descriptor > STDERR_FILENO && readlink(link, target, sizeof target - 1) > 0 &&
            strncmp(target, real, strlen(real)) == 0) {
            return descriptor;
        }
    }
    return -1;
}

static void the_file_is_private_and_has_no_name(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 40000);
    int descriptor = descriptor_in(deck->folder);
    struct stat about;
    assert_int_equal(fstat(descriptor, &about), 0);
    assert_int_equal(about.st_mode & 0077, 0);
    assert_int_equal(about.st_nlink, 0);
    assert_int_equal(about.st_size, lw_tape_file_bytes(deck->tape));
    assert_true(fcntl(descriptor, F_GETFD) & FD_CLOEXEC);
    lw_tape_free(deck->tape);
    deck->tape = NULL;
    assert_int_equal(descriptor_in(deck->folder), -1);
}

static void a_missing_folder_is_named(void **state)
{
    test_deck *deck = *state;
    test_path missing = test_join(deck->folder, "gone");
    lw_tape *tape = NULL;
    assert_fails(lw_tape_create(&tape, deck->tokenizer, missing.text, UINT64_MAX), LW_ERROR_IO,
                 "gone: No such file");

    const char *old = getenv("TMPDIR");
    char *kept = old ? strdup(old) : NULL;
    setenv("TMPDIR", missing.text, 1);
    lw_status status = lw_tape_create(&tape, deck->tokenizer, NULL, UINT64_MAX);
    assert_int_equal(kept ? setenv("TMPDIR", kept, 1) : unsetenv("TMPDIR"), 0);
    free(kept);
    assert_fails(status, LW_ERROR_IO, missing.text);
    assert_null(tape);
}

static void a_size_limit_fails_the_tape_until_it_is_cleared(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 40000);
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    struct rlimit tight = {lw_tape_file_bytes(deck->tape) + 100, old.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &tight), 0);
    lw_status status = lw_tape_append(deck->tape, deck->tokens.ids, deck->tokens.count);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
    assert_fails(status, LW_ERROR_IO, deck->folder);

    lw_tape_query query = {.text = "zabo", .length = 4, .before = 100, .budget = 100};
    assert_fails(lw_tape_append(deck->tape, deck->tokens.ids, 1), LW_ERROR_IO, "File too large");
    assert_fails(lw_tape_look_up(&deck->found, deck->tape, &query), LW_ERROR_IO, "File too large");
    assert_fails(lw_tape_cut(deck->tape, 1), LW_ERROR_IO, "File too large");
    lw_tape_clear(deck->tape);
    assert_ok(lw_tape_append(deck->tape, deck->tokens.ids, deck->tokens.count));
    assert_string_not_equal(deck_ask(deck, "zabo"), "");
}

static void a_full_disk_is_reported(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 40000);
    int full = open("/dev/full", O_RDWR | O_CLOEXEC);
    assert_true(dup2(full, descriptor_in(deck->folder)) >= 0);
    close(full);
    assert_fails(lw_tape_append(deck->tape, deck->tokens.ids, deck->tokens.count), LW_ERROR_IO,
                 "No space left");
}

static void a_file_that_is_cut_off_is_reported(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 40000);
    assert_int_equal(ftruncate(descriptor_in(deck->folder), 1000), 0);
    lw_tape_query query = {.text = "zabo", .length = 4, .before = UINT64_MAX, .budget = 100};
    assert_fails(lw_tape_look_up(&deck->found, deck->tape, &query), LW_ERROR_FORMAT, "cut off");
    assert_fails(lw_tape_cut(deck->tape, 5000), LW_ERROR_FORMAT, deck->folder);
}

/* Returns whether the call failed, which it may only do because of the damage. */
static bool noticed(lw_status status)
{
    if (status != LW_OK) {
        assert_fails(status, LW_ERROR_FORMAT, "damaged");
    }
    return status != LW_OK;
}

static void damage_never_gives_a_wrong_answer(void **state)
{
    test_deck *deck = *state;
    lw_tape_mark(deck->tape, "a name", 7);
    deck_write_filler(deck, 20000);
    int descriptor = descriptor_in(deck->folder);
    lw_tape_query query = {.text = "zabo", .length = 4, .before = UINT64_MAX, .budget = 100, .most = 1};
    lw_tape_found sound;
    assert_ok(lw_tape_look_up(&sound, deck->tape, &query));
    lw_token *got = calloc(deck->tokens.count, sizeof *got);

    size_t failures = 0;
    size_t rounds = 300;
    for (size_t round = 0; round < rounds; round++) {
        /* The header and the records are small, and lie at the ends. */
        size_t places[] = {deck_pick(deck, 256), deck_pick(deck, LW_TAPE_LEAST_LIMIT),
                           LW_TAPE_LEAST_LIMIT - 1 - deck_pick(deck, 16)};
        off_t place = (off_t)places[round % 3];
        uint8_t byte = 0;
        assert_int_equal(pread(descriptor, &byte, 1, place), 1);
        uint8_t wrong = (uint8_t)(byte ^ 1U << deck_pick(deck, 8));
        assert_int_equal(pwrite(descriptor, &wrong, 1, place), 1);

        bool in_tokens = noticed(lw_tape_read(got, deck->tape, 0, deck->tokens.count));
        assert_true(in_tokens || memcmp(got, deck->tokens.ids, deck->tokens.count * sizeof *got) == 0);
        lw_tape_origin origin;
        bool in_marks = noticed(lw_tape_describe(&origin, deck->tape, 0, 1));
        assert_true(in_marks || (strcmp(origin.source, "a name") == 0 && origin.first_line == 7));
        bool in_index = noticed(lw_tape_look_up(&deck->found, deck->tape, &query));
        assert_true(in_index || deck->found.passages[0].score == sound.passages[0].score);
        failures += in_tokens || in_marks || in_index;
        assert_int_equal(pwrite(descriptor, &byte, 1, place), 1);
    }
    assert_true(failures > rounds * 9 / 10); /* a few bytes of a segment are unused */
    free(got);
}

static void a_segment_in_the_wrong_place_is_noticed(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 40000);
    int descriptor = descriptor_in(deck->folder);
    static uint8_t segment[LW_TAPE_LEAST_LIMIT];
    assert_int_equal(pread(descriptor, segment, sizeof segment, sizeof segment), sizeof segment);
    assert_int_equal(pwrite(descriptor, segment, sizeof segment, 0), sizeof segment);
    lw_token token = 0;
    assert_fails(lw_tape_read(&token, deck->tape, 0, 1), LW_ERROR_FORMAT, "damaged near byte 0");
}

/* Sets two bytes of the first segment, and mends its checksums. Returns the old value. */
static uint16_t forge(const test_deck *deck, size_t place, uint16_t value)
{
    static uint8_t image[LW_SEGMENT_BYTES];
    int descriptor = descriptor_in(deck->folder);
    assert_int_equal(pread(descriptor, image, sizeof image, 0), sizeof image);
    uint16_t old = (uint16_t)lw_little_endian(image + place, sizeof old);
    memcpy(image + place, &value, sizeof value);
    test_seal_segment(image);
    assert_int_equal(pwrite(descriptor, image, sizeof image, 0), sizeof image);
    return old;
}

static void impossible_places_under_good_checksums_are_noticed(void **state)
{
    test_deck *deck = *state;
    lw_tape_mark(deck->tape, "", 7);
    deck_write_filler(deck, 20000);
    uint8_t start[LW_HEADER_BYTES];
    lw_header header;
    assert_int_equal(pread(descriptor_in(deck->folder), start, sizeof start, 0), sizeof start);
    assert_true(lw_header_parse(&header, start));

    size_t buckets = lw_tape_frame_offset(header.frames);
    size_t blocks = buckets + sizeof(uint16_t) * LW_BUCKETS;
    size_t mark_length = LW_SEGMENT_BYTES - 10;
    const size_t forgeries[][2] = {{buckets, 65535},
                                   {blocks - 2, 65535},
                                   {blocks, 0},
                                   {blocks, 65535},
                                   {blocks + 2 * header.blocks - 2, 65535},
                                   {mark_length, 9},
                                   {mark_length, 7},
                                   {mark_length, 3},
                                   {mark_length, 65535}};
    lw_tape_query query = {.text = "zabo", .length = 4, .before = UINT64_MAX, .budget = 100};
    for (size_t i = 0; i < sizeof forgeries / sizeof *forgeries; i++) {
        size_t place = forgeries[i][0];
        uint16_t old = forge(deck, place, (uint16_t)forgeries[i][1]);
        assert_true(noticed(place == mark_length ? lw_tape_describe(&(lw_tape_origin){0}, deck->tape, 0, 1)
                                                 : lw_tape_look_up(&deck->found, deck->tape, &query)));
        forge(deck, place, old);
        assert_ok(lw_tape_describe(&(lw_tape_origin){0}, deck->tape, 0, 1));
        assert_ok(lw_tape_look_up(&deck->found, deck->tape, &query));
    }
}

/* These frames fit in a segment, but not with their index. */
static void a_segment_that_claims_too_many_tokens_is_not_resumed(void **state)
{
    test_deck *deck = *state;
    static uint8_t image[LW_SEGMENT_BYTES];
    static lw_draft draft;
    draft.vocabulary = &deck->tokenizer->vocabulary;
    lw_header header = {.frames = 20000};
    for (size_t i = 0; i < header.frames; i++) {
        image[lw_tape_frame_offset(i)] = (uint8_t)(i % 2 ? ' ' : 'a' + deck_pick(deck, 26));
    }
    assert_true(lw_draft_resume(&draft, &header, image, 1000));
    assert_false(lw_draft_resume(&draft, &header, image, header.frames));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_deck(the_file_is_private_and_has_no_name),
        test_on_deck(a_missing_folder_is_named),
        test_on_deck(a_size_limit_fails_the_tape_until_it_is_cleared),
        test_on_deck(a_full_disk_is_reported),
        test_on_deck(a_file_that_is_cut_off_is_reported),
        test_on_deck(damage_never_gives_a_wrong_answer),
        test_on_deck(a_segment_in_the_wrong_place_is_noticed),
        test_on_deck(impossible_places_under_good_checksums_are_noticed),
        test_on_deck(a_segment_that_claims_too_many_tokens_is_not_resumed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
