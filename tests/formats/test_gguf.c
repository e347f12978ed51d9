#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/gguf.h"
#include "support/unit.h"
#include "support/writers.h"

static lw_gguf *write_and_open(test_gguf *made, void **folder)
{
    test_path path = test_gguf_write(made, *folder, "a.gguf");
    lw_gguf *gguf = NULL;
    assert_ok(lw_gguf_open(&gguf, path.text));
    return gguf;
}

/* Both the metadata and the list of tensors. */
static lw_status read_path(const char *path)
{
    lw_gguf *gguf = NULL;
    lw_tensors tensors = {0};
    lw_status status = lw_gguf_open(&gguf, path);
    if (status == LW_OK) {
        status = lw_gguf_tensors(&tensors, gguf);
    }
    lw_tensors_free(&tensors);
    lw_gguf_close(gguf);
    return status;
}

static lw_status write_and_read(test_gguf *made, void **folder)
{
    test_path path = test_gguf_write(made, *folder, "a.gguf");
    return read_path(path.text);
}

static void integers_of_every_width(void **folder)
{
    static const struct {
        uint32_t kind;
        size_t width;
        int64_t value; /* of the bits ...1110 */
    } cases[] = {
        {GGUF_U8, 1, 254},         {GGUF_I8, 1, -2},  {GGUF_U16, 2, 65534},     {GGUF_I16, 2, -2},
        {GGUF_U32, 4, 4294967294}, {GGUF_I32, 4, -2}, {GGUF_U64, 8, INT64_MAX}, {GGUF_I64, 8, -2},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_gguf made = {0};
        test_gguf_array(&made, "many", cases[i].kind, 2);
        test_put_uint(&made.metadata, 3, cases[i].width);
        test_put_uint(&made.metadata, UINT64_MAX - 1, cases[i].width);
        test_gguf_key(&made, "one", cases[i].kind);
        test_put_uint(&made.metadata, UINT64_MAX - 1, cases[i].width);

        lw_gguf *gguf = write_and_open(&made, folder);
        int64_t one = 0;
        int64_t *many = NULL;
        size_t count = 0;
        assert_ok(lw_gguf_integer(&one, gguf, "one", LW_REQUIRED));
        assert_true(one == cases[i].value);
        assert_ok(lw_gguf_integers(&many, &count, gguf, "many", LW_REQUIRED));
        assert_int_equal(count, 2);
        assert_true(many[0] == 3 && many[1] == cases[i].value);
        free(many);
        lw_gguf_close(gguf);
    }
}

static void floats_bools_and_wrong_kinds(void **folder)
{
    test_gguf made = {0};
    test_gguf_key(&made, "double", GGUF_F64);
    test_put_uint(&made.metadata, 0x3FB999999999999A, 8);
    test_gguf_key(&made, "flag", GGUF_BOOL);
    test_put_uint(&made.metadata, 1, 1);
    test_gguf_array(&made, "scores", GGUF_F32, 2);
    test_put_uint(&made.metadata, lw_float_bits(0.5F), 4);
    test_put_uint(&made.metadata, lw_float_bits(-3.0F), 4);
    lw_gguf *gguf = write_and_open(&made, folder);

    double number = 0;
    bool flag = false;
    float *scores = NULL;
    size_t count = 0;
    assert_ok(lw_gguf_number(&number, gguf, "double", LW_REQUIRED));
    assert_ok(lw_gguf_number(&number, gguf, "absent", LW_OPTIONAL));
    assert_true(number == 0.1);
    assert_ok(lw_gguf_bool(&flag, gguf, "flag", LW_REQUIRED));
    assert_true(flag);
    assert_ok(lw_gguf_floats(&scores, &count, gguf, "scores", LW_REQUIRED));
    assert_true(count == 2 && scores[0] == 0.5F && scores[1] == -3.0F);
    free(scores);

    lw_gguf_text *texts = NULL;
    assert_fails(lw_gguf_strings(&texts, &count, gguf, "scores", LW_OPTIONAL), LW_ERROR_FORMAT,
                 "a.gguf: \"scores\" must be an array of strings");
    assert_fails(lw_gguf_number(&number, gguf, "scores", LW_OPTIONAL), LW_ERROR_FORMAT, "must be a number");
    assert_fails(lw_gguf_bool(&flag, gguf, "absent", LW_REQUIRED), LW_ERROR_FORMAT, "\"absent\" is missing");
    lw_gguf_close(gguf);
}

/* The header is longer than one read, and the file has no tensors. */
static void a_large_vocabulary(void **folder)
{
    enum {
        TOKENS = 3000,
        LONGEST = 1500
    };
    static char filler[LONGEST];
    memset(filler, 'x', sizeof filler);
    test_gguf made = {0};
    test_gguf_array(&made, "tokens", GGUF_STRING, TOKENS);
    for (size_t i = 0; i < TOKENS; i++) {
        test_put_uint(&made.metadata, i % LONGEST, 8);
        test_put(&made.metadata, filler, i % LONGEST);
    }
    test_gguf_key(&made, "last", GGUF_STRING);
    test_put_uint(&made.metadata, 3, 8);
    test_put(&made.metadata, "a\0b", 3);
    lw_gguf *gguf = write_and_open(&made, folder);

    lw_gguf_text *tokens = NULL;
    size_t count = 0;
    assert_ok(lw_gguf_strings(&tokens, &count, gguf, "tokens", LW_REQUIRED));
    assert_int_equal(count, TOKENS);
    for (size_t i = 0; i < TOKENS; i++) {
        assert_int_equal(tokens[i].length, i % LONGEST);
        assert_memory_equal(tokens[i].text, filler, tokens[i].length);
    }
    free(tokens);

    const char *text = NULL;
    assert_ok(lw_gguf_string(&text, &count, gguf, "last", LW_REQUIRED));
    assert_int_equal(count, 3);
    assert_memory_equal(text, "a\0b", 4);
    assert_fails(lw_gguf_string(&text, NULL, gguf, "last", LW_REQUIRED), LW_ERROR_FORMAT, "no NUL");
    lw_gguf_close(gguf);
}

static void tensors_of_every_supported_type(void **folder)
{
    static const struct {
        uint32_t number;
        lw_type type;
        size_t bytes; /* of 256 weights */
    } cases[] = {
        {0, LW_F32, 1024}, {1, LW_F16, 512},   {30, LW_BF16, 512},   {8, LW_Q8_0, 272},    {2, LW_Q4_0, 144},
        {6, LW_Q5_0, 176}, {12, LW_Q4_K, 144}, {13, LW_Q5_K, 176},   {14, LW_Q6_K, 210},   {3, LW_Q4_1, 160},
        {10, LW_Q2_K, 84}, {11, LW_Q3_K, 110}, {20, LW_IQ4_NL, 144}, {23, LW_IQ4_XS, 136}, {29, LW_IQ1_M, 56},
    };
    test_gguf made = {0};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        uint8_t data[3 * 1024] = {(uint8_t)(i + 1)};
        const char *name = lw_traits(cases[i].type).name;
        test_gguf_tensor(&made, (test_tensor){name, cases[i].number, 3, 256, data, 3 * cases[i].bytes});
    }
    lw_gguf *gguf = write_and_open(&made, folder);
    lw_tensors tensors = {0};
    assert_ok(lw_gguf_tensors(&tensors, gguf));

    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        const lw_tensor *tensor = lw_tensors_find(&tensors, lw_traits(cases[i].type).name);
        assert_int_equal(tensor->type, cases[i].type);
        assert_true(tensor->rows == 3 && tensor->columns == 256);
        assert_int_equal(lw_tensor_bytes(tensor), 3 * cases[i].bytes);
        uint8_t first = 0;
        assert_ok(lw_file_read(&first, tensor->file, tensor->offset, 1));
        assert_int_equal(first, i + 1);
    }
    assert_null(lw_tensors_find(&tensors, "absent"));
    lw_tensors_free(&tensors);
    lw_gguf_close(gguf);
}

static void a_stated_alignment_moves_the_data(void **folder)
{
    test_gguf made = {0};
    test_gguf_uint(&made, "general.alignment", 256);
    test_gguf_tensor(&made, (test_tensor){"w", GGML_F32, 0, 8, NULL, 256});
    lw_gguf *gguf = write_and_open(&made, folder);
    lw_tensors tensors = {0};
    assert_ok(lw_gguf_tensors(&tensors, gguf));
    assert_int_equal(tensors.items[0].offset, 256);
    lw_tensors_free(&tensors);
    lw_gguf_close(gguf);

    for (uint32_t alignment = 0; alignment <= 48; alignment += 48) {
        test_gguf_uint(&made, "general.alignment", alignment);
        assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "power of two");
    }
}

static void wrong_tensors_are_named_with_their_type(void **folder)
{
    static const struct {
        test_tensor tensor;
        uint64_t offset;
        lw_status status;
        const char *words;
    } cases[] = {
        {{"w", 34, 1, 256, NULL, 54}, 64, LW_ERROR_UNSUPPORTED, "a.gguf: tensor w has type TQ1_0"},
        {{"w", 15, 1, 256, NULL, 292}, 64, LW_ERROR_UNSUPPORTED, "type Q8_K"},
        {{"w", 39, 1, 256, NULL, 136}, 64, LW_ERROR_UNSUPPORTED, "type MXFP4"},
        {{"w", 39, 1, 32, NULL, 17}, 64, LW_ERROR_UNSUPPORTED, "type MXFP4"},
        {{"w", 999, 1, 32, NULL, 0}, 64, LW_ERROR_UNSUPPORTED, "tensor w has the unknown type 999"},
        {{"w", GGML_Q8_0, 1, 48, NULL, 68}, 64, LW_ERROR_FORMAT, "w (q8_0) has rows of 48, not whole blocks"},
        {{"w", GGML_Q8_0, 2, 32, NULL, 67}, 64, LW_ERROR_FORMAT, "cut off: tensor w (q8_0)"},
        {{"w", GGML_F16, 1ULL << 32, 1ULL << 32, NULL, 0}, 64, LW_ERROR_FORMAT, "w (f16) overflows"},
        {{"w", GGML_F32, 0, 1ULL << 62, NULL, 0}, 64, LW_ERROR_FORMAT, "w (f32) overflows"},
        {{"w", GGML_F32, 0, 8, NULL, 32}, UINT64_MAX - 31, LW_ERROR_FORMAT, "offset of tensor w (f32)"},
        {{"w", GGML_F32, 0, 8, NULL, 32}, 1ULL << 63, LW_ERROR_FORMAT, "cut off: tensor w"},
        {{"w", GGML_F32, 0, 8, NULL, 32}, 32, LW_ERROR_FORMAT, "w (f32) overlaps first (f32)"},
        {{"w", GGML_F32, 0, 8, NULL, 64}, 68, LW_ERROR_FORMAT, "w (f32) is not aligned"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_gguf made = {0};
        test_gguf_tensor(&made, (test_tensor){"first", GGML_F32, 0, 16, NULL, 64});
        test_gguf_tensor(&made, cases[i].tensor);
        made.list.length -= 8;
        test_put_uint(&made.list, cases[i].offset, 8);
        assert_fails(write_and_read(&made, folder), cases[i].status, cases[i].words);
    }
}

static lw_status read_nested(void **folder, size_t depth)
{
    test_gguf made = {0};
    test_gguf_key(&made, "deep", GGUF_ARRAY);
    for (size_t level = 1; level <= depth; level++) {
        test_put_uint(&made.metadata, level < depth ? GGUF_ARRAY : GGUF_U8, 4);
        test_put_uint(&made.metadata, 1, 8);
    }
    test_put_uint(&made.metadata, 7, 1);
    test_gguf_uint(&made, "after", 1);
    return write_and_read(&made, folder);
}

static void limits_hold(void **folder)
{
    assert_ok(read_nested(folder, LW_GGUF_MAX_DEPTH));
    assert_fails(read_nested(folder, LW_GGUF_MAX_DEPTH + 1), LW_ERROR_FORMAT, "\"deep\" is nested");

    test_gguf made = {.keys = 1ULL << 40};
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "metadata keys, where the limit");
    made.tensors = 1ULL << 40;
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "tensors, where the limit");
    test_gguf_array(&made, "wraps", GGUF_U64, 1ULL << 61);
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "items, where the limit");

    made.keys = 1;
    test_put_uint(&made.metadata, LW_MAX_NAME_BYTES + 1, 8);
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "a name of 513 bytes");

    made.tensors = 1;
    test_put_string(&made.list, "w");
    test_put_uint(&made.list, 5, 4);
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "tensor w has 5 dimensions");

    test_gguf_key(&made, "long", GGUF_STRING);
    test_put_uint(&made.metadata, LW_GGUF_MAX_HEADER_BYTES, 8);
    test_path path = test_gguf_write(&made, *folder, "a.gguf");
    assert_fails(read_path(path.text), LW_ERROR_FORMAT, "cut off");
    assert_int_equal(truncate(path.text, 2 * (off_t)LW_GGUF_MAX_HEADER_BYTES), 0);
    assert_fails(read_path(path.text), LW_ERROR_FORMAT, "past the limit");
}

static void ambiguous_metadata_is_refused(void **folder)
{
    test_gguf made = {0};
    test_gguf_uint(&made, "twin", 1);
    test_gguf_array(&made, "twin", GGUF_U8, 0);
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "\"twin\" appears twice");
    test_gguf_key(&made, "odd", 13);
    assert_fails(write_and_read(&made, folder), LW_ERROR_FORMAT, "\"odd\" has the unknown value type 13");
}

static void versions_and_other_files(void **folder)
{
    static const struct {
        char head[32];
        lw_status status;
        const char *words;
    } cases[] = {
        {"GGUF\2", LW_OK, ""},
        {"GGUF\3", LW_OK, ""},
        {"GGUF\1", LW_ERROR_UNSUPPORTED, "version 1"},
        {"GGUF\4", LW_ERROR_UNSUPPORTED, "version 4"},
        {"GGUF\0\0\0\3", LW_ERROR_UNSUPPORTED, "big-endian"},
        {"tjgg", LW_ERROR_FORMAT, "not a GGUF file"},
        {"<html lang=en>", LW_ERROR_FORMAT, "HTML page"},
        {"version https://git-lfs", LW_ERROR_FORMAT, "Git LFS pointer"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_path path = test_write_file(*folder, "a.gguf", cases[i].head, sizeof cases[i].head);
        assert_fails(read_path(path.text), cases[i].status, cases[i].words);
    }
}

static void a_header_is_enough_to_list_tensors(void **folder)
{
    test_gguf made = {0};
    test_gguf_string(&made, "general.architecture", "llama");
    test_gguf_tensor(&made, (test_tensor){"w", GGML_F32, 0, 8, NULL, 32});
    off_t header = (off_t)(24 + made.metadata.length + made.list.length);
    test_path path = test_gguf_write(&made, *folder, "a.gguf");
    assert_int_equal(truncate(path.text, header), 0);
    assert_fails(read_path(path.text), LW_ERROR_FORMAT, "cut off: tensor w");

    lw_gguf *gguf = NULL;
    lw_tensors tensors = {.headers_only = true};
    assert_ok(lw_gguf_open(&gguf, path.text));
    assert_ok(lw_gguf_tensors(&tensors, gguf));
    assert_int_equal(lw_tensors_find(&tensors, "w")->columns, 8);
    lw_tensors_free(&tensors);
    lw_gguf_close(gguf);

    bool whole = false;
    for (off_t length = header; length > 0; length--) {
        assert_int_equal(truncate(path.text, length), 0);
        assert_ok(lw_gguf_has_header(&whole, path.text));
        assert_int_equal(whole, length == header);
    }
    test_write_text(*folder, "a.gguf", "<html>");
    assert_fails(lw_gguf_has_header(&whole, path.text), LW_ERROR_FORMAT, "HTML page");
}

#define PART(number) "m-0000" #number "-of-00003.gguf"

typedef struct part {
    uint32_t index;
    uint32_t parts;
    uint32_t tensors;
    const char *tensor; /* or NULL for none */
} part;

static test_path write_part(void **folder, const char *name, part about)
{
    test_gguf made = {0};
    test_gguf_uint(&made, "split.no", about.index);
    test_gguf_uint(&made, "split.count", about.parts);
    test_gguf_uint(&made, "split.tensors.count", about.tensors);
    if (about.tensor) {
        test_gguf_tensor(&made, (test_tensor){about.tensor, GGML_F32, 0, 1, &about.index, sizeof(float)});
    }
    return test_gguf_write(&made, *folder, name);
}

static void any_part_gives_the_whole(void **folder)
{
    const test_path paths[] = {
        write_part(folder, PART(1), (part){0, 3, 2, NULL}),
        write_part(folder, PART(2), (part){1, 3, 2, "b"}),
        write_part(folder, PART(3), (part){2, 3, 2, "a"}),
    };
    for (size_t i = 0; i < LW_COUNT(paths); i++) {
        lw_gguf *gguf = NULL;
        lw_tensors tensors = {0};
        assert_ok(lw_gguf_open(&gguf, paths[i].text));
        assert_string_equal(lw_gguf_path(gguf), paths[0].text);
        assert_ok(lw_gguf_tensors(&tensors, gguf));
        assert_int_equal(tensors.count, 2);
        for (size_t t = 0; t < tensors.count; t++) {
            uint32_t index = 0;
            assert_ok(lw_file_read(&index, tensors.items[t].file, tensors.items[t].offset, sizeof index));
            assert_int_equal(index, 2 - t);
        }
        lw_tensors_free(&tensors);
        lw_gguf_close(gguf);
    }
    assert_ok(read_path(write_part(folder, "joined.gguf", (part){0, 0, 1, "a"}).text));
}

static void a_missing_or_foreign_part_is_named(void **folder)
{
    test_path last = write_part(folder, PART(3), (part){2, 3, 3, "c"});
    assert_fails(read_path(last.text), LW_ERROR_IO, PART(1) ": this part of a split model is missing");
    write_part(folder, PART(1), (part){0, 3, 3, "a"});
    assert_fails(read_path(last.text), LW_ERROR_IO, PART(2) ": this part of a split model is missing");

    static const struct {
        part second;
        const char *words;
    } cases[] = {
        {{2, 3, 3, "b"}, PART(2) ": despite its name, it is part 3 of 3"},
        {{1, 4, 3, "b"}, PART(2) ": despite its name, it is part 2 of 4"},
        {{0, 0, 3, "b"}, PART(2) ": despite its name, it is part 1 of 1"},
        {{1, 3, 9, "b"}, PART(2) ": it is part of a model of 9 tensors"},
        {{3, 3, 3, "b"}, PART(2) ": \"split.no\" must be from 0 to 2"},
        {{1, 513, 3, "b"}, PART(2) ": split into 513 parts, where the limit is 512"},
        {{1, 3, 3, "a"}, "tensor a is also in"},
        {{1, 3, 3, NULL}, "its parts hold 2 tensors, not 3"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        write_part(folder, PART(2), cases[i].second);
        assert_fails(read_path(last.text), LW_ERROR_FORMAT, cases[i].words);
    }
    test_write_text(*folder, PART(2), "version https://git-lfs");
    assert_fails(read_path(last.text), LW_ERROR_FORMAT, PART(2) ": a Git LFS pointer");

    test_path renamed = write_part(folder, "renamed.gguf", (part){1, 3, 3, "b"});
    assert_fails(read_path(renamed.text), LW_ERROR_FORMAT, "its name ends in -00002-of-00003.gguf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(integers_of_every_width),
        test_in_folder(floats_bools_and_wrong_kinds),
        test_in_folder(a_large_vocabulary),
        test_in_folder(tensors_of_every_supported_type),
        test_in_folder(a_stated_alignment_moves_the_data),
        test_in_folder(wrong_tensors_are_named_with_their_type),
        test_in_folder(limits_hold),
        test_in_folder(ambiguous_metadata_is_refused),
        test_in_folder(versions_and_other_files),
        test_in_folder(a_header_is_enough_to_list_tensors),
        test_in_folder(any_part_gives_the_whole),
        test_in_folder(a_missing_or_foreign_part_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
