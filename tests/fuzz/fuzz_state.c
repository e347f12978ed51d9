/* A state file. Each piece is a tag and its content, and gets its length and its checksum here. An input that
 * starts as a state file does is taken as it is. */
#include <stdlib.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "formats/bytes.h"
#include "small_model.h"
#include "stream/state_file.h"
#include "stream/stream.h"
#include "tape/tape.h"
#include "use.h"

#define PREAMBLE "\x89LWS\r\n\x1A\n\3\0\0\0\0\0\0\0"
#define QUESTION "bad cafe"

enum {
    PREAMBLE_BYTES = sizeof PREAMBLE - 1,
    TAG_BYTES = 4,
    LENGTH_BYTES = 4,
    SUM_BYTES = 8,
    BLOCK = 128
};

static lw_model *model;

static void seed_file(const char *path)
{
    size_t length = 0;
    char *file = test_read_file(&length, path);
    test_bytes input = {0};
    for (size_t at = PREAMBLE_BYTES + SUM_BYTES; at < length;) {
        size_t content = lw_little_endian((const uint8_t *)file + at + TAG_BYTES, LENGTH_BYTES);
        test_put(&input, file + at, TAG_BYTES);
        test_put(&input, file + at + TAG_BYTES + LENGTH_BYTES, content);
        test_put(&input, FUZZ_NEXT, strlen(FUZZ_NEXT));
        at += TAG_BYTES + LENGTH_BYTES + content + SUM_BYTES;
    }
    fuzz_seed(input.data, input.length);
    if (length < 512) {
        fuzz_seed(file, length);
    }
    free(input.data);
    free(file);
}

static lw_status feed(void *stream, const lw_token *tokens, size_t count)
{
    return lw_stream_feed(stream, tokens, count, NULL, NULL);
}

static void read_text(lw_stream *stream, const char *text, size_t times)
{
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, lw_model_tokenizer(model), feed, stream));
    for (size_t i = 0; i < times; i++) {
        assert_ok(lw_encoder_write(encoder, text, strlen(text), LW_SPAN_TEXT));
    }
    assert_ok(lw_encoder_finish(encoder));
    lw_encoder_free(encoder);
}

static void seed(lw_stream_options options, size_t lines, bool has_snapshot)
{
    options.size = sizeof options;
    lw_stream *stream = NULL;
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_stream_create(&stream, model, &options));
    assert_ok(lw_stream_mark(stream, "one", 1));
    read_text(stream, "a bad cafe.\n", lines > 0);
    if (has_snapshot) {
        assert_ok(lw_snapshot_take(&snapshot, stream));
    }
    if (stream->passages) {
        lw_stream_skim(stream, (lw_token[]){1, 2, 3}, 3);
    }
    read_text(stream, "he fed deb.\n", lines);
    assert_ok(lw_stream_recall(stream, QUESTION, strlen(QUESTION), NULL, NULL));
    assert_ok(lw_stream_mark(stream, "two", 7));
    (void)fuzz_use_stream(stream, model, 0);

    test_path path = test_join(fuzz_folder(), "seed.state");
    lw_stream_save_options saving = {sizeof saving, .note = "note", .note_length = 4, .snapshot = snapshot};
    assert_ok(lw_stream_save(stream, path.text, &saving));
    seed_file(path.text);
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
}

static void prepare(void)
{
    model = fuzz_load_model();
    lw_recall_options recall = {sizeof recall, .slots = 32, .tape_limit = 1 << 16};
    seed((lw_stream_options){.window = 4, .cells = 4}, 0, false);
    seed((lw_stream_options){.window = 4, .cells = 6, .pinned = 5}, 22, true);
    seed((lw_stream_options){.window = 4, .cells = 4, .recall = &recall}, 11, false);
    seed((lw_stream_options){.window = 4, .cells = 4, .guide = true}, 10, false);
    seed((lw_stream_options){.attention = LW_ATTENTION_WINDOW, .window = 4}, 10, false);
    seed((lw_stream_options){.attention = LW_ATTENTION_EXACT}, 1, true);
}

static test_path place_sealed(lw_string input)
{
    test_bytes file = {0};
    test_put(&file, PREAMBLE, PREAMBLE_BYTES);
    uint64_t sum = XXH3_64bits(file.data, file.length);
    test_put_uint(&file, sum, SUM_BYTES);
    for (lw_string piece = fuzz_take(&input); piece.length >= TAG_BYTES; piece = fuzz_take(&input)) {
        size_t start = file.length;
        test_put(&file, piece.text, TAG_BYTES);
        test_put_uint(&file, piece.length - TAG_BYTES, LENGTH_BYTES);
        test_put(&file, piece.text + TAG_BYTES, piece.length - TAG_BYTES);
        sum = XXH3_64bits_withSeed(file.data + start, file.length - start, sum);
        test_put_uint(&file, sum, SUM_BYTES);
    }
    test_path path = test_write_file(fuzz_folder(), "in.state", file.data, file.length);
    free(file.data);
    return path;
}

static void use_passages(const lw_stream *stream)
{
    lw_recall_info recall = LW_RECALL_INFO_INIT;
    assert_ok(lw_stream_get_recall_info(&recall, stream));
    for (size_t i = 0; i < recall.passages; i++) {
        lw_passage passage = LW_PASSAGE_INIT;
        assert_ok(lw_stream_get_passage(&passage, stream, i));
        assert_true(passage.text[passage.length] == '\0' && strlen(passage.source) < LW_TAPE_NAME_BYTES);
    }
}

/* What loads can be saved again, and goes on through its next fold. */
static bool use(lw_stream *stream, const lw_snapshot *snapshot)
{
    lw_stream_save_options options = LW_STREAM_SAVE_OPTIONS_INIT;
    options.snapshot = snapshot;
    assert_ok(lw_stream_save(stream, test_join(fuzz_folder(), "out.state").text, &options));
    use_passages(stream);
    (void)fuzz_use_stream(stream, model, 0);
    bool ok = fuzz_use_stream(stream, model, BLOCK + 1 - lw_stream_seen(stream) % BLOCK) &&
              fuzz_ok(lw_stream_recall(stream, QUESTION, strlen(QUESTION), NULL, NULL));
    use_passages(stream);
    if (snapshot) {
        assert_ok(lw_snapshot_restore(stream, snapshot));
        ok = fuzz_use_stream(stream, model, 1) && ok;
    }
    return ok;
}

static bool run(lw_string input)
{
    bool is_whole = input.length > 0 && input.text[0] == PREAMBLE[0];
    test_path path = is_whole ? fuzz_place("in.state", input) : place_sealed(input);

    char *note = NULL;
    (void)fuzz_ok(lw_state_file_read_note(&note, &(size_t){0}, path.text));
    free(note);

    lw_snapshot *snapshot = NULL;
    lw_stream *stream = NULL;
    lw_stream_load_options options = LW_STREAM_LOAD_OPTIONS_INIT;
    options.snapshot = &snapshot;
    bool ok = fuzz_ok(lw_stream_load(&stream, model, path.text, &options)) && use(stream, snapshot);
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, NULL};
