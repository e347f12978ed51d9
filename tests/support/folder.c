#include "support/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "support/unit.h"

enum {
    OPEN_FOLDERS = 16,
    MAX_FILE_BYTES = 1 << 30
};

char *test_folder_create(void)
{
    const char *parent = getenv("TMPDIR");
    char *folder = lw_format("%s/longwave-test-XXXXXX", parent && parent[0] ? parent : "/tmp");
    assert_non_null(folder);
    assert_non_null(mkdtemp(folder));
    return folder;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about;
    (void)kind;
    (void)place;
    return remove(path);
}

void test_folder_remove(char *folder)
{
    assert_int_equal(nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS), 0);
    free(folder);
}

int test_folder_setup(void **state)
{
    *state = test_folder_create();
    return 0;
}

int test_folder_teardown(void **state)
{
    test_folder_remove(*state);
    return 0;
}

test_path test_join(const char *folder, const char *name)
{
    test_path path;
    int length = snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    assert_in_range(length, 1, sizeof path.text - 1);
    return path;
}

test_path test_write_file(const char *folder, const char *name, const void *bytes, size_t length)
{
    test_path path = test_join(folder, name);
    /* Rewriting a file in place makes ext4 flush it to disk, which is slow for tests that do so often. */
    (void)remove(path.text);
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
    return path;
}

test_path test_write_text(const char *folder, const char *name, const char *text)
{
    return test_write_file(folder, name, text, strlen(text));
}

char *test_read_file(size_t *length, const char *path)
{
    char *bytes = NULL;
    assert_ok(lw_file_read_all(&bytes, length, path, MAX_FILE_BYTES));
    return bytes;
}
