/* Reading users' files. Most cases run twice: on a file, and on input that arrives a byte at a time. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "support/unit.h"
#include "support/writers.h"
#include "text/reader.h"
#include "text/utf8.h"

typedef struct bytes {
    const char *data;
    size_t length;
} bytes;

#define BYTES(literal) ((bytes){literal, sizeof(literal) - 1})

typedef struct outcome {
    lw_status status;
    test_bytes text;
    size_t notes;
    test_bytes message; /* the note or the error, with a NUL after it */
} outcome;

static outcome read_all(const char *path, bool verbatim)
{
    lw_reader *reader = NULL;
    outcome result = {.status = lw_reader_open(&reader, path, verbatim)};
    for (size_t length = 1; result.status == LW_OK && length > 0;) {
        const char *text = NULL;
        result.status = lw_reader_next(&text, &length, reader);
        assert_true(verbatim || lw_utf8_is_valid(text, length));
        test_put(&result.text, text, length);
        const char *note = lw_reader_take_note(reader);
        if (note) {
            test_put(&result.message, note, strlen(note));
            result.notes++;
        }
    }
    const char *error = result.status == LW_OK ? "" : lw_last_error();
    test_put(&result.message, error, strlen(error) + 1);
    lw_reader_close(reader);
    return result;
}

/* A packet socket gives each read exactly one write, where a pipe would join them. */
static outcome read_trickled(bytes input)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        close(ends[0]);
        size_t sent = 0;
        while (sent < input.length && send(ends[1], input.data + sent, 1, MSG_NOSIGNAL) == 1) {
            sent++;
        }
        _exit(0);
    }
    close(ends[1]);
    int saved = dup(STDIN_FILENO);
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    outcome result = read_all("-", false);
    dup2(saved, STDIN_FILENO);
    close(saved);
    waitpid(child, NULL, 0);
    return result;
}

static outcome read_way(const char *folder, bytes input, int way)
{
    return way == 0 ? read_all(test_write_file(folder, "input", input.data, input.length).text, false)
                    : read_trickled(input);
}

static void release(outcome result)
{
    free(result.text.data);
    free(result.message.data);
}

static void assert_reads(const char *folder, bytes input, bytes expected, const char *note)
{
    for (int way = 0; way < 2; way++) {
        outcome result = read_way(folder, input, way);
        assert_int_equal(result.status, LW_OK);
        assert_int_equal(result.text.length, expected.length);
        assert_memory_equal(result.text.data, expected.data, expected.length);
        assert_int_equal(result.notes, note != NULL);
        assert_non_null(strstr((const char *)result.message.data, note ? note : ""));
        release(result);
    }
}

static void assert_refused(const char *folder, bytes input, const char *kind)
{
    for (int way = 0; way < 2; way++) {
        outcome result = read_way(folder, input, way);
        assert_fails(result.status, LW_ERROR_FORMAT, kind);
        assert_non_null(strstr(lw_last_error(), "input: "));
        release(result);
    }
}

static void line_ends_become_lf(void **state)
{
    assert_reads(*state, BYTES("a\r\nb\rc\n\r\r\n\u00E9\nd"), BYTES("a\nb\nc\n\n\n\u00E9\nd"), NULL);
    assert_reads(*state, BYTES("\r\u00E9\n"), BYTES("\n\u00E9\n"), NULL);
    assert_reads(*state, BYTES(""), BYTES(""), NULL);
}

static void a_byte_order_mark_gives_the_encoding(void **state)
{
    bytes text = BYTES("z\n\U0001F600");
    assert_reads(*state, BYTES("\xEF\xBB\xBFz\r\n\U0001F600"), text, NULL);
    assert_reads(*state, BYTES("\xFF\xFEz\0\r\0\n\0\x3D\xD8\0\xDE"), text, NULL);
    assert_reads(*state, BYTES("\xFE\xFF\0z\0\n\xD8\x3D\xDE\0"), text, NULL);
    assert_reads(*state, BYTES("\xFF\xFE\0\0z\0\0\0\n\0\0\0\0\xF6\1\0"), text, NULL);
    assert_reads(*state, BYTES("\0\0\xFE\xFF\0\0\0z\0\0\0\n\0\1\xF6\0"), text, NULL);
    assert_reads(*state, BYTES("\xEF\xBB\xBF"), BYTES(""), NULL);
    assert_reads(*state, BYTES("\xFF\xFE"), BYTES(""), NULL);
    assert_reads(*state, BYTES("\uFEFF\uFEFFz"), BYTES("\uFEFFz"), NULL);
}

static void evident_utf16_needs_no_mark(void **state)
{
    assert_reads(*state, BYTES("\n\0h\0i\0"), BYTES("\nhi"), NULL);
    assert_reads(*state, BYTES("\0h\0i"), BYTES("hi"), NULL);
    assert_reads(*state, BYTES("\x34\4\x30\4"), BYTES("\u0434\u0430"), NULL);
}

static void other_bytes_are_read_with_one_note(void **state)
{
    assert_reads(*state, BYTES("caf\xE9 \x93\u00E9\x94 \x81\xE2\x82"),
                 BYTES("caf\u00E9 \u201C\u00E9\u201D \xC2\x81\u00E2\u201A"),
                 "offset 3, were read as Windows-1252");
    assert_reads(*state, BYTES("\xFF\xFE\x3D\xD8z\0\0\xDEz"), BYTES("\uFFFDz\uFFFD\uFFFD"), "not UTF-16");
}

static void binary_files_are_refused_by_kind(void **state)
{
    assert_refused(*state, BYTES("%PDF-1.7\n%\xE2\xE3\xCF\xD3\n"), "a PDF, not text; extract");
    assert_refused(*state, BYTES("%PDF-1.4\r\n1 0 obj\r\n<< /Type /Catalog >>"), "a PDF");
    assert_refused(*state, BYTES("PK\3\4\x14\0"), "docx");
    assert_refused(*state, BYTES("\x1F\x8B\x08\0"), "gzip");
    assert_refused(*state, BYTES("\x89PNG\r\n\x1A\n"), "PNG");
    assert_refused(*state, BYTES("\xFF\xD8\xFF\xE0"), "JPEG");
    assert_refused(*state, BYTES("\177ELF\2\1\1"), "ELF");
    assert_refused(*state, BYTES("GIF89a\1\0\1\0\x80\0\0\0\0\0"), "GIF");
    assert_refused(*state, BYTES("a header\n\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "binary data");

    char noise[6000] = {0};
    assert_refused(*state, (bytes){noise, sizeof noise}, "binary data");
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (char)lw_random_next(&seed);
    }
    assert_refused(*state, (bytes){noise, sizeof noise}, "binary data");

    outcome result = read_all(*state, true);
    assert_fails(result.status, LW_ERROR_IO, "a folder");
    release(result);
    result = read_all(test_join(*state, "absent").text, false);
    assert_fails(result.status, LW_ERROR_IO, "absent: No such file");
    release(result);
}

static void text_that_resembles_a_binary_file_is_text(void **state)
{
    const bytes texts[] = {BYTES("%PDF-1.7 is how such a file starts.\n"),
                           BYTES("PK is short for primary key"), BYTES("MZ were his initials\1"),
                           BYTES("GIF89a came out in 1989"),
                           BYTES("a\0stray NUL, \x1B[1mcolour\x1B[0m and a page\f\x1A")};
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        assert_reads(*state, texts[i], texts[i], NULL);
    }
}

static void characters_survive_the_edge_of_a_read(void **state)
{
    test_bytes input = {0};
    test_bytes expected = {0};
    for (size_t i = 0; i < 8000; i++) {
        test_put(&input, "\U0001F600\r\n\x80", 7);
        test_put(&expected, "\U0001F600\n\u20AC", 8);
    }
    assert_reads(*state, (bytes){(const char *)input.data, input.length},
                 (bytes){(const char *)expected.data, expected.length}, "offset 6,");
    free(input.data);
    free(expected.data);
}

static void verbatim_bytes_are_untouched_and_counted(void **state)
{
    bytes input = BYTES("PK\3\4\r\n\xFF\0");
    lw_reader *reader = NULL;
    assert_ok(lw_reader_open(&reader, test_write_file(*state, "input", input.data, input.length).text, true));
    uint64_t done = 1;
    uint64_t total = 0;
    lw_reader_progress(&done, &total, reader);
    assert_true(done == 0 && total == input.length);
    bytes piece = {0};
    assert_ok(lw_reader_next(&piece.data, &piece.length, reader));
    assert_int_equal(piece.length, input.length);
    assert_memory_equal(piece.data, input.data, input.length);
    lw_reader_progress(&done, &total, reader);
    assert_int_equal(done, total);
    lw_reader_close(reader);
}

static void ignore_signal(int number)
{
    (void)number;
}

static void a_pipe_is_read_as_it_arrives_until_a_signal(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int saved = dup(STDIN_FILENO);
    dup2(ends[0], STDIN_FILENO);
    struct sigaction action = {.sa_handler = ignore_signal};
    struct itimerval timer = {{0, 20000}, {0, 20000}};
    assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
    assert_int_equal(setitimer(ITIMER_REAL, &timer, NULL), 0);

    lw_reader *reader = NULL;
    bytes piece = {0};
    assert_ok(lw_reader_open(&reader, "-", false));
    assert_int_equal(write(ends[1], "hi\n\xC3", 4), 4);
    assert_ok(lw_reader_next(&piece.data, &piece.length, reader));
    assert_int_equal(piece.length, 3);
    assert_int_equal(lw_reader_next(&piece.data, &piece.length, reader), LW_CANCELLED);
    assert_int_equal(write(ends[1], "\xA9", 1), 1);
    assert_ok(lw_reader_next(&piece.data, &piece.length, reader));
    assert_int_equal(piece.length, 2);
    assert_memory_equal(piece.data, "\u00E9", 2);
    lw_reader_close(reader);

    timer = (struct itimerval){{0, 0}, {0, 0}};
    setitimer(ITIMER_REAL, &timer, NULL);
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(line_ends_become_lf),
        test_in_folder(a_byte_order_mark_gives_the_encoding),
        test_in_folder(evident_utf16_needs_no_mark),
        test_in_folder(other_bytes_are_read_with_one_note),
        test_in_folder(binary_files_are_refused_by_kind),
        test_in_folder(text_that_resembles_a_binary_file_is_text),
        test_in_folder(characters_survive_the_edge_of_a_read),
        test_in_folder(verbatim_bytes_are_untouched_and_counted),
        test_in_folder(a_pipe_is_read_as_it_arrives_until_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
