/* Tags against the ways in which publishers name GGUF files. */
#include <stdio.h>

#include "base/numbers.h"
#include "hub/choice.h"
#include "support/unit.h"

#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

static char chosen[LW_FILE_NAME_BYTES + 1];

static lw_status choose_among(const char *tag, const char *const *files, size_t count, size_t first)
{
    json_t *listing = json_object();
    for (size_t i = 0; i < count; i++) {
        json_object_set_new(listing, files[(first + i) % count], json_null());
    }
    const char *file = "";
    lw_status status = lw_choose(&file, listing, &(lw_name){"acme/m", tag});
    (void)snprintf(chosen, sizeof chosen, "%s", file);
    json_decref(listing);
    return status;
}

static size_t count_of(const char *const *files)
{
    size_t count = 0;
    while (files[count]) {
        count++;
    }
    return count;
}

static lw_status choose(const char *tag, const char *const *files)
{
    return choose_among(tag, files, count_of(files), 0);
}

static void the_first_file_is_meant_wherever_it_is_listed(void **state)
{
    (void)state;
    const struct {
        const char *tag;
        const char *const *files;
    } cases[] = {
        {"q4_k_m", FILES("M-8B-Q4_K_M.gguf", "M-8B-Q4_K_S.gguf", "M-8B-Q4_K.gguf", "M-8B-Q4_K_M.md")},
        {"Q4_K", FILES("m.Q4_K.gguf", "m.Q4_K_M.gguf", "m.IQ4_K.gguf")},
        {"Q4_0", FILES("m_q4_0.GGUF", "m_q4_0_4_8.gguf")},
        {"Q4_0", FILES("m_q4_0-it.gguf", "mmproj-m-q4_0.gguf")},
        {"F16", FILES("m-fp16.gguf", "m-bf16.gguf", "mmproj-model-f16.gguf", "m.mmproj-f16.gguf")},
        {"fp16", FILES("m-F16.gguf", "m-F16-Q8_0.gguf")},
        {"Q8_0", FILES("m-Q8_0.gguf", "mtp-m-Q8_0.gguf")},
        {"Q4_K_M", FILES("m.i1-Q4_K_M.gguf", "m.imatrix.gguf")},
        {"Q4_K_M", FILES("m-Q4_K_M-imatrix.gguf")},
        {"Q4_K_M", FILES("m-Q4_K_M.gguf", "m-Q4_K_M-imat.gguf", "m-UD-Q4_K_M.gguf")},
        {"Q4_K_M-imat", FILES("m-Q4_K_M-imat.gguf", "m-Q4_K_M.gguf")},
        {"UD-Q4_K_M", FILES("m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf")},
        {"Q4_K_XL", FILES("m-UD-Q4_K_XL.gguf", "m-Q4_K_L.gguf")},
        {"Q8_0", FILES("m-Q8_0/m-Q8_0-00001-of-00002.gguf", "m-Q8_0/m-Q8_0-00002-of-00002.gguf")},
        {"Q8_0", FILES("Q8_0/model.gguf", "Q6_K/model.gguf")},
        {"Q8_0", FILES("m-q8_0.gguf", "m-q8_0-00001-of-00002.gguf", "m-q8_0-00002-of-00002.gguf")},
        {"7b-Q8_0", FILES("m-7b-Q8_0.gguf", "m-27b-Q8_0.gguf")},
        {"m.gguf", FILES("m.gguf", "old/m.gguf", "m-2.gguf")},
        {"m-1.5b", FILES("new/m-1.5b.gguf", "m-1.5b-it.gguf")},
        {NULL, FILES("m-Q4_K_M.gguf", "m-Q2_K.gguf", "m-Q8_0.gguf", "m-f16.gguf")},
        {NULL, FILES("m-Q8_0.gguf", "m-IQ4_XS.gguf", "m-f16.gguf")},
        {NULL, FILES("m.gguf", "imatrix_m.gguf", "mmproj-Q8_0.gguf", "../m-Q4_K_M.gguf")},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        size_t count = count_of(cases[i].files);
        for (size_t first = 0; first < count; first++) {
            assert_ok(choose_among(cases[i].tag, cases[i].files, count, first));
            assert_string_equal(chosen, cases[i].files[0]);
        }
    }
}

static void a_failure_says_what_there_is(void **state)
{
    (void)state;
    assert_fails(choose("Q4_K", FILES("a-q4_k_m.gguf", "b-Q4_K_M.gguf", "a-UD-IQ2_XXS.gguf",
                                      "mmproj-f32.gguf", "a-fp16.gguf", "a-small.gguf")),
                 LW_ERROR_IO, "acme/m has no Q4_K; it has Q4_K_M, UD-IQ2_XXS, F16, a-small");
    assert_fails(choose("F16", FILES("m-BF16.gguf", "mmproj-F16.gguf")), LW_ERROR_IO, "it has BF16");
    assert_fails(choose("Q8_0", FILES("7b/m-Q8_0.gguf", "13b/m-Q8_0.gguf", "7b/m-F16.gguf")), LW_ERROR_IO,
                 "after a colon: 7b/m-Q8_0, 13b/m-Q8_0");
    assert_fails(choose(NULL, FILES("m-IQ4_XS.gguf", "m-Q2_K.gguf")), LW_ERROR_IO, ": m-IQ4_XS, m-Q2_K");
    assert_fails(choose("Q8_0", FILES("model.safetensors")), LW_ERROR_IO, "has no GGUF model");
}

static void a_long_list_ends_between_items(void **state)
{
    (void)state;
    enum {
        COUNT = 300
    };
    static char names[COUNT][16];
    const char *files[COUNT + 1] = {0};
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(names[i], sizeof names[i], "%d-end.gguf", i);
        files[i] = names[i];
    }
    assert_fails(choose("Q8_0", files), LW_ERROR_IO, "-end, and more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_file_is_meant_wherever_it_is_listed),
        cmocka_unit_test(a_failure_says_what_there_is),
        cmocka_unit_test(a_long_list_ends_between_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
