/* Every file of a small model, cut at every length and corrupted at random. Most telling under sanitizers. */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "support/tiny_model.h"
#include "support/unit.h"

enum {
    CORRUPTIONS = 1500
};

static const char *const names[] = {
    "config.json",
    "model.safetensors.index.json",
    "model-00002-of-00002.safetensors",
    "a.gguf",
};

/* So small that most of each file is its header. */
static void write_model(const char *folder)
{
    tiny_model model = tiny_model_default();
    model.config = (lw_config){"llama", 1, 4, 6, 2, 1, 2, 8, 64, 1e-5F, .tied = false};
    model.type = LW_F16;
    model.shards = 2;
    tiny_model_write(&model, folder);
    tiny_model_write_gguf(&model, folder, "a.gguf");
}

static void assert_tensors_are_whole(const lw_model_files *files)
{
    for (size_t layer = 0; layer < lw_model_files_config(files)->layers; layer++) {
        for (int role = 0; role < LW_ROLES; role++) {
            const lw_tensor *tensor = lw_model_files_tensor(files, (lw_role)role, layer);
            if (!lw_has_role(lw_model_files_config(files), (lw_role)role, layer)) {
                continue;
            }
            assert_in_range(tensor->offset, 1, tensor->file->size);
            assert_in_range(lw_tensor_bytes(tensor), 1, tensor->file->size - tensor->offset);
        }
    }
}

/* Whether the model that the file belongs to opens. If not, the message must be new, and name the place. */
static bool opens(const char *folder, const char *name)
{
    test_path file = test_join(folder, name);
    lw_model_files *files = NULL;
    lw_set_error("stale");
    lw_status status = lw_model_files_open(&files, strstr(name, ".gguf") ? file.text : folder, false);
    if (status == LW_OK) {
        assert_tensors_are_whole(files);
    } else if (status == LW_ERROR_MEMORY || !strstr(lw_last_error(), folder)) {
        fail_msg("%s: status %d, \"%s\"", name, status, lw_last_error());
    }
    lw_model_files_close(files);
    return status == LW_OK;
}

static void every_cut_is_refused(void **folder)
{
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        write_model(*folder);
        assert_true(opens(*folder, names[i]));
        test_path path = test_join(*folder, names[i]);
        size_t length = 0;
        free(test_read_file(&length, path.text));

        while (length-- > 0) {
            assert_int_equal(truncate(path.text, (off_t)length), 0);
            assert_false(opens(*folder, names[i]));
            assert_non_null(strstr(lw_last_error(), names[i]));
        }
    }
}

/* Single bits, digits, and the runs of 0x00 and 0xFF that make sizes extreme. */
static void corrupt(char *bytes, size_t length, uint64_t *random)
{
    size_t at = lw_random_next(random) % length;
    uint64_t choice = lw_random_next(random);
    uint64_t value = choice / 4;
    switch (choice % 4) {
    case 0:
        bytes[at] = (char)(bytes[at] ^ (1 << (value % 8)));
        break;
    case 1:
        bytes[at] = (char)('0' + value % 10);
        break;
    default:
        memset(bytes + at, choice % 2 ? 0xFF : 0, lw_min(1 + value % 8, length - at));
    }
}

static void corruption_is_refused_or_harmless(void **folder)
{
    uint64_t random = 1;
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        write_model(*folder);
        test_path path = test_join(*folder, names[i]);
        size_t length = 0;
        char *original = test_read_file(&length, path.text);
        char *bytes = test_read_file(&length, path.text);

        size_t refused = 0;
        for (size_t round = 0; round < CORRUPTIONS; round++) {
            memcpy(bytes, original, length);
            for (size_t hit = 0; hit <= round % 3; hit++) {
                corrupt(bytes, length, &random);
            }
            test_write_file(*folder, names[i], bytes, length);
            refused += !opens(*folder, names[i]);
        }
        /* Both outcomes must occur, or the test has missed a path. */
        assert_in_range(refused, CORRUPTIONS / 4, CORRUPTIONS - 1);
        free(bytes);
        free(original);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(every_cut_is_refused),
        test_in_folder(corruption_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
