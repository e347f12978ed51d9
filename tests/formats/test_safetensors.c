#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/safetensors.h"
#include "support/unit.h"
#include "support/writers.h"

#define ENTRY(name, type, shape, offsets)                                                                    \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"
#define ONLY(name) "{" ENTRY(name, "F32", "2", "0,8") "}"

#define FIRST "model-00001-of-00002.safetensors"
#define SECOND "model-00002-of-00002.safetensors"

static size_t tensors_found;

static lw_status read_folder(const char *folder)
{
    lw_safetensors shards;
    lw_tensors tensors = {0};
    lw_status status = lw_safetensors_open(&shards, &tensors, folder);
    tensors_found = tensors.count;
    lw_tensors_free(&tensors);
    lw_safetensors_close(&shards);
    return status;
}

static void shapes_types_and_places(void **folder)
{
    static const char header[] = "{\"__metadata__\":{\"format\":\"pt\"}," //
        ENTRY("matrix", "BF16", "2,3", "4,16") ","                        //
        ENTRY("empty", "F16", "0,5", "4,4") ","                           //
        ENTRY("scalar", "F32", "", "0,4") "}   ";
    test_write_safetensors(*folder, "model.safetensors", header, NULL, 16);
    lw_safetensors shards;
    lw_tensors tensors = {0};
    assert_ok(lw_safetensors_open(&shards, &tensors, *folder));
    assert_int_equal(tensors.count, 3);

    const lw_tensor *matrix = lw_tensors_find(&tensors, "matrix");
    assert_true(matrix->type == LW_BF16 && matrix->rank == 2 && matrix->rows == 2 && matrix->columns == 3);
    assert_int_equal(matrix->offset, 8 + strlen(header) + 4);
    assert_int_equal(lw_tensor_bytes(lw_tensors_find(&tensors, "scalar")), 4);
    assert_int_equal(lw_tensors_find(&tensors, "empty")->type, LW_F16);
    lw_tensors_free(&tensors);
    lw_safetensors_close(&shards);
}

static void wrong_tensors_are_named_with_their_type(void **folder)
{
    static const char *const cases[][2] = {
        {"{" ENTRY("w", "F32", "5", "0,20") "}", "model.safetensors: the file is cut off: tensor w (f32)"},
        {"{" ENTRY("w", "F16", "3", "0,8") "}", "w (f16) has 8 bytes, but its shape needs 6"},
        {"{" ENTRY("w", "F32", "4294967296,4294967296", "0,0") "}", "w (f32) overflows"},
        {"{" ENTRY("w", "F32", "18446744073709551617", "0,4") "}", "w (f32) is no count, or overflows"},
        {"{" ENTRY("w", "F32", "-1,-1", "0,4") "}", "w (f32) is no count"},
        {"{" ENTRY("w", "F32", "1", "8,4") "}", "w (f32) are no range"},
        {"{" ENTRY("w", "F32", "1", "-4,0") "}", "w (f32) are no range"},
        {"{" ENTRY("w", "F32", "1", "0,4,8") "}", "w (f32) are no range"},
        {"{" ENTRY("w", "F32", "1,1,1,1,1,1,1,1,1", "0,4") "}", "w has 9 dimensions"},
        {"{" ENTRY("v", "F32", "2", "0,8") "," ENTRY("w", "F16", "2", "6,10") "}",
         "w (f16) overlaps v (f32)"},
        {"{\"w\":{\"shape\":[1]}}", "\"w.dtype\" is missing"},
        {"{\"w\":3}", "\"w\" must be an object"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_write_safetensors(*folder, "model.safetensors", cases[i][0], NULL, 16);
        assert_fails(read_folder(*folder), LW_ERROR_FORMAT, cases[i][1]);
    }
    test_write_safetensors(*folder, "model.safetensors", "{" ENTRY("w", "F8_E4M3", "4", "0,4") "}", NULL, 4);
    assert_fails(read_folder(*folder), LW_ERROR_UNSUPPORTED, "tensor w has type F8_E4M3");
}

static void other_files_are_named(void **folder)
{
    static const struct {
        char head[32];
        const char *words;
    } cases[] = {
        {"version https://git-lfs", "Git LFS pointer"},
        {"<!doctype html>", "HTML page"},
        {"PK\3\4", "not a safetensors file"},
        {"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{", "where the limit is"},
        {"\x19\0\0\0\0\0\0\0{", "cut off inside its header"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_write_file(*folder, "model.safetensors", cases[i].head, sizeof cases[i].head);
        assert_fails(read_folder(*folder), LW_ERROR_FORMAT, cases[i].words);
    }
}

static void a_long_name_is_refused(void **folder)
{
    char header[2 * LW_MAX_NAME_BYTES];
    (void)snprintf(header, sizeof header, ONLY("%0*d"), LW_MAX_NAME_BYTES, 0);
    test_write_safetensors(*folder, "model.safetensors", header, NULL, 8);
    assert_ok(read_folder(*folder));
    (void)snprintf(header, sizeof header, ONLY("%0*d"), LW_MAX_NAME_BYTES + 1, 0);
    test_write_safetensors(*folder, "model.safetensors", header, NULL, 8);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "a name of 513 bytes");
}

static void write_index(const char *folder, const char *shard_of_a, const char *shard_of_b)
{
    test_write_json(folder, "model.safetensors.index.json",
                    json_pack("{s:{s:s, s:s}}", "weight_map", "a", shard_of_a, "b", shard_of_b));
}

static void shards_without_an_index(void **folder)
{
    test_write_safetensors(*folder, FIRST, ONLY("a"), NULL, 8);
    test_write_safetensors(*folder, SECOND, ONLY("b"), NULL, 8);
    test_write_safetensors(*folder, "consolidated.safetensors", ONLY("c"), NULL, 8);
    assert_ok(read_folder(*folder));
    assert_int_equal(tensors_found, 2);

    test_write_safetensors(*folder, SECOND, ONLY("a"), NULL, 8);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "tensor a is also in");

    assert_int_equal(unlink(test_join(*folder, FIRST).text), 0);
    assert_fails(read_folder(*folder), LW_ERROR_IO, FIRST ": No such file");
}

static void an_index_decides_the_shards(void **folder)
{
    /* A cache holds links to files elsewhere. */
    test_write_safetensors(*folder, "blob", ONLY("b"), NULL, 8);
    test_path link = test_join(*folder, "other.safetensors");
    assert_int_equal(symlink("blob", link.text), 0);
    test_write_safetensors(*folder, FIRST, ONLY("a"), NULL, 8);
    test_write_text(*folder, SECOND, "left over");
    write_index(*folder, FIRST, "other.safetensors");
    assert_ok(read_folder(*folder));
    assert_int_equal(tensors_found, 2);

    write_index(*folder, "other.safetensors", FIRST);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "tensor a is not in other.safetensors");
    write_index(*folder, FIRST, FIRST);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "tensor b is not in " FIRST);
    write_index(*folder, FIRST, "lost.safetensors");
    assert_fails(read_folder(*folder), LW_ERROR_IO, "lost.safetensors: No such file");
}

static void a_single_file_beside_shards_is_refused(void **folder)
{
    test_write_safetensors(*folder, LW_WEIGHTS_FILE, ONLY("a"), NULL, 8);
    test_path second = test_write_safetensors(*folder, SECOND, ONLY("b"), NULL, 8);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "model.safetensors and shards such as " SECOND);
    write_index(*folder, FIRST, SECOND);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "two sets of weights");
    write_index(*folder, LW_WEIGHTS_FILE, LW_WEIGHTS_FILE);
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "two sets of weights");

    assert_int_equal(rename(second.text, test_join(*folder, "other.safetensors").text), 0);
    write_index(*folder, FIRST, "other.safetensors");
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "shards such as other.safetensors");
}

static void an_index_may_name_the_single_file_or_have_lost_its_shards(void **folder)
{
    test_write_safetensors(*folder, LW_WEIGHTS_FILE, ONLY("a"), NULL, 8);
    write_index(*folder, FIRST, SECOND);
    assert_ok(read_folder(*folder));
    assert_int_equal(tensors_found, 1);

    write_index(*folder, LW_WEIGHTS_FILE, "more.safetensors");
    assert_fails(read_folder(*folder), LW_ERROR_IO, "more.safetensors: No such file");
    test_write_safetensors(*folder, "more.safetensors", ONLY("b"), NULL, 8);
    assert_ok(read_folder(*folder));
    assert_int_equal(tensors_found, 2);
}

static void shard_names_stay_in_the_folder(void **folder)
{
    test_write_safetensors(*folder, FIRST, ONLY("a"), NULL, 8);
    test_path whole = test_write_safetensors(*folder, SECOND, ONLY("b"), NULL, 8);
    const char *const names[] = {"../" SECOND, "..", whole.text};
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        write_index(*folder, FIRST, names[i]);
        assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "is not a file of this folder");
    }
}

static void too_many_shards_are_refused(void **folder)
{
    for (int i = 0; i <= LW_MAX_SPLITS; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "model-%d-of-many.safetensors", i);
        test_write_safetensors(*folder, name, "{}", NULL, 0);
    }
    assert_fails(read_folder(*folder), LW_ERROR_FORMAT, "more than 512 shards");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(shapes_types_and_places),
        test_in_folder(wrong_tensors_are_named_with_their_type),
        test_in_folder(other_files_are_named),
        test_in_folder(a_long_name_is_refused),
        test_in_folder(shards_without_an_index),
        test_in_folder(an_index_decides_the_shards),
        test_in_folder(a_single_file_beside_shards_is_refused),
        test_in_folder(an_index_may_name_the_single_file_or_have_lost_its_shards),
        test_in_folder(shard_names_stay_in_the_folder),
        test_in_folder(too_many_shards_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
