/* A save leaves the old file or the new one, whole. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "saving.h"
#include "stream/snapshot.h"

typedef struct bench {
    char *folder; /* it holds only what is saved */
    test_path path;
    lw_model *model;
    lw_stream *stream;
    file_bytes old; /* at the path: the stream before it read anything */
} bench;

static int open_bench(void **state)
{
    static bench b;
    char *folder = test_folder_create();
    tiny_model tiny = tiny_model_default();
    b.model = write_and_load(&tiny, folder);
    test_folder_remove(folder);
    b.folder = test_folder_create();
    b.path = test_join(b.folder, "chat.state");
    b.stream = create_stream(b.model, recall_options(b.folder, 0));
    assert_ok(lw_stream_save(b.stream, b.path.text, NULL));
    b.old = bytes_of(b.path.text);
    tell_story(b.stream, 500);
    *state = &b;
    return 0;
}

static int close_bench(void **state)
{
    bench *b = *state;
    free(b->old.data);
    lw_stream_free(b->stream);
    lw_model_free(b->model);
    test_folder_remove(b->folder);
    return 0;
}

#define test_on_bench(test) cmocka_unit_test_setup_teardown(test, open_bench, close_bench)

static size_t files_in(const char *folder)
{
    DIR *listing = opendir(folder);
    size_t count = 0;
    while (listing && readdir(listing)) {
        count++;
    }
    assert_true(listing && closedir(listing) == 0);
    return count - 2;
}

static uint64_t tokens_in(const bench *b, const char *path)
{
    lw_stream *loaded = load_stream(b->model, path);
    uint64_t tokens = info_of(loaded).tokens;
    lw_stream_free(loaded);
    return tokens;
}

static void assert_untouched(const bench *b)
{
    assert_file_is(b->path.text, b->old);
    assert_int_equal(files_in(b->folder), 1);
}

/* The model has one thread, so the child lacks nothing. It saves until it is killed. */
static pid_t start_saver(const bench *b, const lw_stream_save_options *options)
{
    pid_t child = fork();
    assert_true(child >= 0);
    while (child == 0) {
        if (lw_stream_save(b->stream, b->path.text, options) != LW_OK) {
            _exit(1);
        }
    }
    return child;
}

static void assert_killed(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void a_kill_at_any_moment_leaves_a_whole_file(void **state)
{
    bench *b = *state;
    double start = lw_seconds();
    assert_ok(lw_stream_save(b->stream, b->path.text, NULL));
    double span = 2 * (lw_seconds() - start);
    uint64_t random = 1;
    for (int round = 0; round < 40; round++) {
        test_write_file(b->folder, "chat.state", b->old.data, b->old.size);
        pid_t child = start_saver(b, NULL);
        usleep((useconds_t)lw_min((size_t)(1e6 * span * lw_random_unit(&random)), 50000));
        assert_int_equal(kill(child, SIGKILL), 0);
        assert_killed(child);
        uint64_t tokens = tokens_in(b, b->path.text);
        assert_true(tokens == 0 || tokens == 500);
    }
}

static bool die(void *after, uint64_t done, uint64_t total)
{
    (void)total;
    return done < *(uint64_t *)after || raise(SIGKILL) != 0;
}

static void a_kill_while_writing_leaves_no_litter(void **state)
{
    bench *b = *state;
    int nameless = open(b->folder, O_TMPFILE | O_WRONLY, 0600);
    if (nameless < 0) {
        skip();
    }
    close(nameless);
    for (uint64_t after = 0; after < 150000; after += 30000) {
        assert_killed(start_saver(b, &(lw_stream_save_options){sizeof(lw_stream_save_options),
                                                               .on_progress = die, .user = &after}));
        assert_untouched(b);
    }
}

static void a_full_disk_leaves_the_old_file(void **state)
{
    bench *b = *state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    for (rlim_t room = 0; room < 150000; room = 10 * room + 10) {
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}), 0);
        lw_status status = lw_stream_save(b->stream, b->path.text, NULL);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
        assert_fails(status, LW_ERROR_IO, "chat.state: File too large");
        assert_untouched(b);
    }
    assert_ok(lw_stream_save(b->stream, b->path.text, NULL));
    assert_int_equal(recall_info_of(b->stream).state, LW_RECALL_ON);
}

static bool stop_late(void *user, uint64_t done, uint64_t total)
{
    *(uint64_t *)user = total;
    return done < 100000;
}

static bool refuse_note(void *user, const void *note, size_t length)
{
    (void)user;
    return !note || length > 0;
}

static void both_directions_can_be_cancelled(void **state)
{
    bench *b = *state;
    uint64_t total = 1;
    assert_fails(lw_stream_save(b->stream, b->path.text,
                                &(lw_stream_save_options){sizeof(lw_stream_save_options),
                                                          .on_progress = stop_late, .user = &total}),
                 LW_CANCELLED, "saving");
    assert_untouched(b);
    assert_ok(lw_stream_save(b->stream, b->path.text, NULL));
    lw_stream *loaded = NULL;
    assert_fails(lw_stream_load(&loaded, b->model, b->path.text,
                                &(lw_stream_load_options){sizeof(lw_stream_load_options),
                                                          .on_progress = stop_late, .user = &total}),
                 LW_CANCELLED, "loading");
    struct stat about;
    assert_true(stat(b->path.text, &about) == 0 && total == (uint64_t)about.st_size);
    assert_fails(
        lw_stream_load(&loaded, b->model, b->path.text,
                       &(lw_stream_load_options){sizeof(lw_stream_load_options), .on_note = refuse_note}),
        LW_CANCELLED, "loading");
}

static void a_tape_is_never_lost_in_silence(void **state)
{
    bench *b = *state;
    lw_stream *loaded = NULL;
    test_path missing = test_join(b->folder, "missing");
    assert_fails(lw_stream_load(
                     &loaded, b->model, b->path.text,
                     &(lw_stream_load_options){sizeof(lw_stream_load_options), .tape_folder = missing.text}),
                 LW_ERROR_IO, "cannot create the tape");

    /* The tape goes past its first segment, which its file then loses. */
    const size_t count = 30000;
    lw_token *tokens = random_tokens(count, 1);
    int tape_file = dup(STDERR_FILENO); /* the lowest free number, which the next tape gets */
    close(tape_file);
    lw_stream *stream = create_stream(b->model, recall_options(b->folder, 0));
    lw_stream_record(stream, tokens, count);
    assert_true(lseek(tape_file, 0, SEEK_END) == (off_t)recall_info_of(stream).tape_bytes);
    assert_int_equal(ftruncate(tape_file, 100), 0);
    assert_fails(lw_stream_save(stream, b->path.text, NULL), LW_ERROR_IO, "the tape in");
    assert_untouched(b);
    assert_int_equal(recall_info_of(stream).state, LW_RECALL_FAILED);
    assert_fails(lw_stream_save(stream, b->path.text, NULL), LW_ERROR_IO, "could then never recall");
    assert_untouched(b);
    lw_stream_free(stream);
    free(tokens);
}

static mode_t mode_of(const char *path)
{
    struct stat about;
    assert_int_equal(lstat(path, &about), 0);
    return about.st_mode;
}

static void modes_and_links_are_kept(void **state)
{
    bench *b = *state;
    assert_int_equal(mode_of(b->path.text), S_IFREG | 0600);
    assert_int_equal(chmod(b->path.text, 0664), 0);
    test_path inner = test_join(b->folder, "inner");
    test_path link = test_join(inner.text, "link");
    test_path outer = test_join(b->folder, "outer");
    assert_int_equal(mkdir(inner.text, 0700), 0);
    assert_int_equal(symlink("../chat.state", link.text), 0);
    assert_int_equal(symlink(link.text, outer.text), 0);

    assert_ok(lw_stream_save(b->stream, outer.text, NULL));
    assert_true(S_ISLNK(mode_of(outer.text)) && S_ISLNK(mode_of(link.text)));
    assert_int_equal(mode_of(b->path.text), S_IFREG | 0664);
    assert_int_equal(tokens_in(b, b->path.text), 500);

    assert_int_equal(unlink(b->path.text), 0);
    assert_ok(lw_stream_save(b->stream, outer.text, NULL));
    assert_int_equal(mode_of(b->path.text), S_IFREG | 0600);
    assert_int_equal(files_in(b->folder), 3);
}

static void only_a_state_file_is_replaced(void **state)
{
    bench *b = *state;
    char diary[] = "Dear diary";
    test_path path = test_write_text(b->folder, "diary.txt", diary);
    assert_fails(lw_stream_save(b->stream, path.text, NULL), LW_ERROR_FORMAT,
                 "diary.txt: not a Longwave state");
    assert_file_is(path.text, (file_bytes){(uint8_t *)diary, strlen(diary)});
    assert_ok(lw_stream_save(b->stream, test_write_text(b->folder, "empty", "").text, NULL));

    test_path pipe = test_join(b->folder, "pipe");
    test_path loop = test_join(b->folder, "loop");
    assert_true(mkfifo(pipe.text, 0600) == 0 && symlink("loop", loop.text) == 0);
    assert_fails(lw_stream_save(b->stream, pipe.text, NULL), LW_ERROR_IO, "not a regular file");
    assert_fails(lw_stream_save(b->stream, b->folder, NULL), LW_ERROR_IO, "not a regular file");
    assert_fails(lw_stream_save(b->stream, loop.text, NULL), LW_ERROR_IO, "symbolic links");
    assert_fails(lw_stream_save(b->stream, test_join(b->folder, "no/such").text, NULL), LW_ERROR_IO,
                 "No such");
    assert_fails(lw_stream_save(b->stream, "", NULL), LW_ERROR_IO, "No such");
    assert_fails(lw_stream_save(b->stream, NULL, NULL), LW_ERROR_ARGUMENT, "NULL");
    assert_fails(lw_stream_save(b->stream, b->path.text,
                                &(lw_stream_save_options){sizeof(lw_stream_save_options), diary,
                                                          .note_length = SIZE_MAX}),
                 LW_ERROR_ARGUMENT, "limit");
    assert_int_equal(files_in(b->folder), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_bench(a_kill_at_any_moment_leaves_a_whole_file),
        test_on_bench(a_kill_while_writing_leaves_no_litter),
        test_on_bench(a_full_disk_leaves_the_old_file),
        test_on_bench(both_directions_can_be_cancelled),
        test_on_bench(a_tape_is_never_lost_in_silence),
        test_on_bench(modes_and_links_are_kept),
        test_on_bench(only_a_state_file_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
