/* Temporary folders and the files in them. A function here that cannot do its job fails the running test. */
#ifndef LW_TESTS_FOLDER_H
#define LW_TESTS_FOLDER_H

#include <limits.h>
#include <stddef.h>

/* A new, empty folder under TMPDIR. Removing it takes all that it holds, and frees the string. */
char *test_folder_create(void);
void test_folder_remove(char *folder);

/* The same as a cmocka fixture: `*state` is the folder's path. */
int test_folder_setup(void **state);
int test_folder_teardown(void **state);

#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, test_folder_setup, test_folder_teardown)

typedef struct test_path {
    char text[PATH_MAX];
} test_path;

test_path test_join(const char *folder, const char *name);

/* These create or replace a file, and return its path. */
test_path test_write_file(const char *folder, const char *name, const void *bytes, size_t length);
test_path test_write_text(const char *folder, const char *name, const char *text);

/* The whole file with a NUL after it, to be released with free(). */
char *test_read_file(size_t *length, const char *path);

#endif
