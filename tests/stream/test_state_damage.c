/* Files that must be refused. Their layout is stated here a second time, from docs/formats.md. */
#include <math.h>

#include <xxhash.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "model/model.h"
#include "saving.h"
#include "stream/snapshot.h"
#include "stream/stream.h"

enum {
    TOKENS = 632, /* with those shown, it is late in a block, so that some merges are planned */
    HEAD_SIZE = 8,
    TOKEN_BYTES = 4 * HEAD_SIZE
};

typedef struct bench {
    const char *folder;
    lw_model *model;
    file_bytes sound;
    file_bytes file; /* a copy to spoil */
} bench;

static void mend(bench *b)
{
    memcpy(b->file.data, b->sound.data, b->sound.size);
    b->file.size = b->sound.size;
}

static size_t chunk_bytes(const uint8_t *chunk)
{
    return STATE_CHUNK_HEAD + lw_little_endian(chunk + 4, 4) + STATE_SUM;
}

/* The content of the first chunk that has the tag. */
static uint8_t *section(const bench *b, const char *tag)
{
    uint8_t *chunk = b->file.data + STATE_PREAMBLE;
    while (memcmp(chunk, tag, 4) != 0) {
        chunk += chunk_bytes(chunk);
    }
    return chunk + STATE_CHUNK_HEAD;
}

static bench open_bench(const char *folder, lw_attention attention)
{
    tiny_model tiny = small_mixed_model();
    bench b = {folder, .model = write_and_load(&tiny, folder)};
    lw_stream *stream = create_stream(b.model, small_options(folder, attention));
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_snapshot_take(&snapshot, stream));
    tell_story(stream, TOKENS - LW_BLOCK / 4);
    if (stream->shown > 0) {
        const lw_token zeros[LW_BLOCK] = {0};
        assert_ok(lw_stream_show(stream, zeros, lw_wave_room(stream->shown), NULL, NULL));
    }
    while (stream->tokens < TOKENS) {
        (void)say_next(stream);
    }
    test_path path = test_join(folder, "sound.state");
    assert_ok(lw_stream_save(
        stream, path.text,
        &(lw_stream_save_options){sizeof(lw_stream_save_options), "note", 4, .snapshot = snapshot}));
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
    b.sound = bytes_of(path.text);
    b.file.data = lw_alloc(b.sound.size + 64, 1);
    mend(&b);
    return b;
}

static void close_bench(bench *b)
{
    free(b->file.data);
    free(b->sound.data);
    lw_model_free(b->model);
}

/* Makes every checksum right again. */
static void seal(const bench *b)
{
    uint64_t sum = XXH3_64bits(b->file.data, STATE_PREAMBLE - STATE_SUM);
    memcpy(b->file.data + STATE_PREAMBLE - STATE_SUM, &sum, STATE_SUM);
    const uint8_t *end = b->file.data + b->file.size;
    for (uint8_t *chunk = b->file.data + STATE_PREAMBLE; chunk < end; chunk += chunk_bytes(chunk)) {
        sum = XXH3_64bits_withSeed(chunk, chunk_bytes(chunk) - STATE_SUM, sum);
        memcpy(chunk + chunk_bytes(chunk) - STATE_SUM, &sum, STATE_SUM);
    }
}

/* Loads the copy, and then mends it. A stream that opens is made to recall and fold. */
static lw_status try_file(bench *b)
{
    test_path path = test_write_file(b->folder, "tried.state", b->file.data, b->file.size);
    lw_snapshot *snapshot = NULL;
    lw_stream *stream = NULL;
    lw_status status = lw_stream_load(
        &stream, b->model, path.text,
        &(lw_stream_load_options){sizeof(lw_stream_load_options), b->folder, .snapshot = &snapshot});
    if (status == LW_OK) {
        lw_token tokens[140] = {0};
        (void)lw_stream_sample(tokens, stream,
                               &(lw_sampling){sizeof(lw_sampling), 1, .top_p = 0.9F, .frequency_penalty = 1});
        lw_status fed = lw_stream_feed(stream, tokens, LW_COUNT(tokens), NULL, NULL);
        assert_true(fed == LW_OK || fed == LW_ERROR_NUMERIC);
        (void)lw_stream_recall(stream, "lynx", 4, NULL, NULL);
    } else {
        assert_true(!stream && !snapshot && strstr(lw_last_error(), path.text));
    }
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
    assert_file_is(path.text, b->file);
    mend(b);
    return status;
}

static void a_file_that_is_cut_off_anywhere_is_refused(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    assert_ok(try_file(&b));
    for (size_t size = 0; size < STATE_PREAMBLE; size++) {
        b.file.size = size;
        assert_fails(try_file(&b), LW_ERROR_FORMAT, size > 0 ? "cut off" : "empty");
    }
    for (size_t at = STATE_PREAMBLE; at < b.sound.size; at += chunk_bytes(b.sound.data + at)) {
        size_t bytes = chunk_bytes(b.sound.data + at);
        const size_t cuts[] = {0, 5, STATE_CHUNK_HEAD, bytes / 2, bytes - STATE_SUM, bytes - 1};
        for (size_t i = 0; i < LW_COUNT(cuts); i++) {
            b.file.size = at + cuts[i];
            assert_fails(try_file(&b), LW_ERROR_FORMAT, "cut off");
        }
    }
    b.file.size++;
    assert_fails(try_file(&b), LW_ERROR_FORMAT, "damaged");
    close_bench(&b);
}

static void a_flipped_bit_is_refused(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    uint64_t random = 1;
    for (size_t i = 0; i < 400; i++) {
        size_t at = i < 200 ? i : lw_random_next(&random) % b.file.size;
        b.file.data[at] ^= (uint8_t)(1 << lw_random_next(&random) % 8);
        assert_int_equal(try_file(&b), LW_ERROR_FORMAT);
    }

    /* Also in the parts that a snapshot does not need. */
    section(&b, "TAPE")[100] ^= 1;
    lw_snapshot *snapshot = NULL;
    test_path path = test_write_file(*state, "tape.state", b.file.data, b.file.size);
    assert_fails(lw_snapshot_load(&snapshot, b.model, path.text), LW_ERROR_FORMAT, "damaged");
    close_bench(&b);
}

static void insert(bench *b, uint8_t *at, const void *bytes, size_t count)
{
    memmove(at + count, at, (size_t)(b->file.data + b->file.size - at));
    memcpy(at, bytes, count);
    b->file.size += count;
}

static void a_later_release_may_add_to_a_file_or_raise_its_version(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    uint8_t *time = section(&b, "TIME");
    insert(&b, time + 24, "more", 4);
    time[-4] += 4;
    insert(&b, time - STATE_CHUNK_HEAD, "xtra\2\0\0\0abchecksum", STATE_CHUNK_HEAD + 2 + STATE_SUM);
    seal(&b);
    assert_ok(try_file(&b));

    b.file.data[8] = 4;
    seal(&b);
    assert_fails(try_file(&b), LW_ERROR_UNSUPPORTED, "version 4, and needs a newer");
    section(&b, "NEXT")[-STATE_CHUNK_HEAD] = 'T';
    seal(&b);
    assert_fails(try_file(&b), LW_ERROR_FORMAT, "lacks a section NEXT");
    memcpy(b.file.data, "Dear diary", 10);
    assert_fails(try_file(&b), LW_ERROR_FORMAT, "not a Longwave state file");
    close_bench(&b);
}

static void refuse_word(bench *b, const char *tag, size_t offset, uint32_t word, const char *words)
{
    memcpy(section(b, tag) + offset, &word, sizeof word);
    seal(b);
    assert_fails(try_file(b), LW_ERROR_FORMAT, words);
}

static uint32_t word_at(const bench *b, const char *tag, size_t offset)
{
    return (uint32_t)lw_little_endian(section(b, tag) + offset, 4);
}

static void absurd_heads_are_refused(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    const uint32_t nan = lw_float_bits(NAN);
    const size_t sinks = 16;
    const size_t window = sinks + (size_t)4 * TOKEN_BYTES;
    const size_t statistics = window + (size_t)(32 + TOKENS % 128) * (TOKEN_BYTES + 8);
    const size_t cells = statistics + 8 + (size_t)8 * HEAD_SIZE;
    const size_t scales = cells + (size_t)2 * HEAD_SIZE;
    const size_t plan = cells + (size_t)(64 + 32 * word_at(&b, "HEAD", 0)) * (2 * HEAD_SIZE + 20);
    const struct {
        size_t offset;
        uint32_t word;
        const char *words;
    } cases[] = {
        {0, 2, "shares"},
        {0, INT32_MAX, "shares"},
        {4, word_at(&b, "HEAD", 4) + 1, "shares"},
        {sinks, 0x7C00, "keys or values"},
        {window + TOKEN_BYTES - 4, 0xFE000000, "keys or values"},
        {window + TOKEN_BYTES, lw_float_bits(-1), "heat"},
        {statistics, nan, "statistics"},
        {statistics + 4, 0, "statistics"},
        {cells - 4, lw_float_bits(INFINITY), "statistics"},
        {scales, 0x3C000000, "scales"},
        {scales, 0x7C003C00, "scales"},
        {scales + 4, 0, "masses"},
        {scales + 8, nan, "ages"},
        {plan, 0, "merges"},
        {plan, 100000, "merges"},
        {plan + 4, word_at(&b, "HEAD", plan + 8), "merges"},
        {plan + 8, 100000, "merges"},
        {plan + 16, word_at(&b, "HEAD", plan + 8), "merges"},
    };
    assert_in_range(word_at(&b, "HEAD", plan), 96, 160);
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        refuse_word(&b, "HEAD", cases[i].offset, cases[i].word, cases[i].words);
    }
    close_bench(&b);
}

static void absurd_counts_are_refused(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    const size_t logits = 16 + (size_t)8 * word_at(&b, "NEXT", 12) + 4;
    const size_t name = 4 + strlen("story.txt");
    const size_t text = 36 + name;
    const size_t heading = text + 4 + word_at(&b, "PAST", text);
    const size_t lookup = lw_little_endian(section(&b, "PAST") - 4, 4) - 8;
    const struct {
        const char *tag;
        size_t offset;
        uint32_t word;
        const char *words;
    } cases[] = {
        {"MODL", 24, 1000, "model"},
        {"SIZE", 0, 3, "settings"},
        {"SIZE", 4, UINT32_MAX, "settings"},
        {"SIZE", 8, 0, "settings"},
        {"SIZE", 12, UINT32_MAX, "settings"},
        {"SIZE", 16, UINT32_MAX, "settings"},
        {"SIZE", 20, 50, "settings"},
        {"SIZE", 32, 1, "settings"},
        {"NOTE", 0, UINT32_MAX, "note"},
        {"TIME", 4, UINT32_MAX, "count of tokens"},
        {"TIME", 8, TOKENS + 1, "count of tokens"},
        {"TIME", 12, 1, "count of tokens"},
        {"TIME", 20, UINT32_MAX, "count of tokens"},
        {"NEXT", 8, VOCAB, "history"},
        {"NEXT", 12, VOCAB + 1, "history"},
        {"NEXT", 16, VOCAB, "history"},
        {"NEXT", 20, 0, "history"},
        {"NEXT", logits, lw_float_bits(NAN), "logits"},
        {"PAST", 0, 2, "mark"},
        {"PAST", 4, LW_TAPE_MAX_PASSAGES + 1, "passages"},
        {"PAST", 8, TOKENS, "passages"},
        {"PAST", 16, TOKENS + 1, "passages"},
        {"PAST", text, 96 * 32 + 1, "passages"},
        {"PAST", text + 4, UINT32_MAX, "passages"},
        {"PAST", heading, 96 * 32 + 1, "passages"},
        {"PAST", lookup, LW_LOOKUP_WHOLE + 1, "passages"},
        {"PAST", lookup + 4, 2, "passages"},
        {"TAPE", 4, TOKENS + 1, "counts on the tape"},
        {"TAPE", 12, 3, "marks on the tape"},
        {"TAPE", 24, 1024, "marks on the tape"},
        {"TAPE", 24 + name, 0, "counts on the tape"},
        {"TAPE", 28 + name, VOCAB, "tokens on the tape"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        refuse_word(&b, cases[i].tag, cases[i].offset, cases[i].word, cases[i].words);
    }
    close_bench(&b);

    b = open_bench(*state, LW_ATTENTION_EXACT);
    refuse_word(&b, "TIME", 0, UINT32_MAX, "too short for its tokens");
    refuse_word(&b, "TIME", 0, TOKENS + 1, "HEAD ends too soon");
    close_bench(&b);
}

static void an_older_file_is_checked_where_it_is_passed_over(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    free(b.sound.data);
    free(b.file.data);
    b.sound = bytes_of(SAMPLES "/version2.state");
    b.file = bytes_of(SAMPLES "/version2.state");
    assert_ok(try_file(&b));
    const size_t recalled = 16 + strlen("turn 2");
    assert_in_range(word_at(&b, "PAST", recalled), 1, 96);
    refuse_word(&b, "PAST", recalled, 97, "recalled tokens");
    refuse_word(&b, "PAST", recalled, 0, "damaged");
    close_bench(&b);
}

static void any_content_under_right_checksums_is_refused_or_runs(void **state)
{
    const uint32_t words[] = {0, 1, 2, 33, 200, 0x3F800000, 0x4E800000, 0x7BFF7BFF, 0x7F7FFFFF, UINT32_MAX};
    const char *const tags[] = {"SIZE", "TIME", "NEXT", "PAST", "TAPE", "HEAD", "HEAD", "HEAD"};
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    uint64_t random = 1;
    size_t refused = 0;
    const size_t rounds = 400;
    for (size_t i = 0; i < rounds; i++) {
        uint8_t *content = section(&b, tags[i % LW_COUNT(tags)]);
        size_t at = 4 * (lw_random_next(&random) % (lw_little_endian(content - 4, 4) / 4));
        memcpy(content + at, &words[lw_random_next(&random) % LW_COUNT(words)], 4);
        seal(&b);
        refused += try_file(&b) != LW_OK;
    }
    assert_in_range(refused, rounds / 4, rounds - rounds / 4);
    close_bench(&b);
}

static void check_model(bench *b, const char *path, lw_weights weights, const char *words)
{
    lw_model *own = b->model;
    b->model = load_tiny(path, weights, 2);
    assert_int_equal(lw_model_fingerprint(b->model) == lw_model_fingerprint(own), !words);
    if (words) {
        assert_fails(try_file(b), LW_ERROR_ARGUMENT, words);
    } else {
        assert_ok(try_file(b));
    }
    lw_model_free(b->model);
    b->model = own;
}

static void check_variant(bench *b, tiny_model tiny, const char *words)
{
    char *folder = test_folder_create();
    tiny_model_write(&tiny, folder);
    check_model(b, folder, LW_WEIGHTS_F32, words);
    test_folder_remove(folder);
}

/* Changes one bit of each `word` in the file, or else of its last weight. */
static void check_edit(bench *b, const char *name, const char *word, const char *words)
{
    test_path path = test_join(b->folder, name);
    file_bytes original = bytes_of(path.text);
    file_bytes edited = bytes_of(path.text);
    edited.data[edited.size - sizeof(float)] ^= !word;
    for (char *at = (char *)edited.data; word && (at = strstr(at, word));) {
        *at ^= 1;
    }
    test_write_file(b->folder, name, edited.data, edited.size);
    check_model(b, b->folder, LW_WEIGHTS_F32, words);
    test_write_file(b->folder, name, original.data, original.size);
    free(edited.data);
    free(original.data);
}

static void another_model_is_refused_with_what_differs(void **state)
{
    bench b = open_bench(*state, LW_ATTENTION_WAVE);
    check_model(&b, *state, LW_WEIGHTS_Q8_0, "this model's weights as f32, but they are loaded as q8_0");
    check_edit(&b, "model.safetensors", NULL, "other weights");
    check_edit(&b, "tokenizer.json", "im_start", "another vocabulary");
    check_variant(&b, tiny_model_default(), "another model (gemma3, 4 layers of width 32)");
    tiny_model tiny = small_mixed_model();
    tiny.shards = 3;
    check_variant(&b, tiny, NULL);
    tiny.rope_base *= 2;
    check_variant(&b, tiny, "another config");
    close_bench(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_file_that_is_cut_off_anywhere_is_refused),
        test_in_folder(a_flipped_bit_is_refused),
        test_in_folder(a_later_release_may_add_to_a_file_or_raise_its_version),
        test_in_folder(absurd_heads_are_refused),
        test_in_folder(absurd_counts_are_refused),
        test_in_folder(an_older_file_is_checked_where_it_is_passed_over),
        test_in_folder(any_content_under_right_checksums_is_refused_or_runs),
        test_in_folder(another_model_is_refused_with_what_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
