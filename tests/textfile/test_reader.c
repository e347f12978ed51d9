/* Reading users' files. Most cases run twice: on a file, and on input that arrives a byte at a time. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "support/unit.h"
#include "support/writers.h"
#include "textfile/reader.h"

typedef struct bytes {
    const char *data;
    size_t length;
} bytes;

#define BYTES(literal) ((bytes){literal, sizeof(literal) - 1})

typedef struct outcome {
    lw_status status;
    test_bytes text;
    test_bytes message; /* the note or the error, with a NUL after it */
} outcome;

static outcome read_all(const char *path, const char *encoding)
{
    lw_reader *reader = NULL;
    lw_reader_options options = {.encoding = encoding, .option = "--encoding", .salvages = true};
    outcome result = {.status = lw_reader_open(&reader, path, &options)};
    for (size_t length = 1; result.status == LW_OK && length > 0;) {
        const char *text = NULL;
        result.status = lw_reader_next(&text, &length, reader);
        assert_true(lw_utf8_is_valid(text, length));
        test_put(&result.text, text, length);
    }
    const char *message = result.status == LW_OK ? lw_reader_note(reader) : lw_last_error();
    message = message ? message : "";
    test_put(&result.message, message, strlen(message) + 1);
    lw_reader_close(reader);
    return result;
}

/* A packet socket gives each read exactly one write, where a pipe would join them. */
static outcome read_trickled(bytes input, const char *encoding)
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
    outcome result = read_all("-", encoding);
    dup2(saved, STDIN_FILENO);
    close(saved);
    waitpid(child, NULL, 0);
    return result;
}

static outcome read_way(const char *folder, bytes input, const char *encoding, int way)
{
    return way == 0 ? read_all(test_write_file(folder, "input", input.data, input.length).text, encoding)
                    : read_trickled(input, encoding);
}

static void release(outcome result)
{
    free(result.text.data);
    free(result.message.data);
}

/* `message` is part of the note or the error, or NULL if there is to be none. */
static void assert_outcome(const char *folder, bytes input, const char *encoding, bytes expected,
                           lw_status status, const char *message)
{
    for (int way = 0; way < 2; way++) {
        outcome result = read_way(folder, input, encoding, way);
        assert_int_equal(result.status, status);
        assert_int_equal(result.text.length, expected.length);
        assert_memory_equal(result.text.data, expected.data, expected.length);
        assert_int_equal(result.message.length > 1, message != NULL);
        assert_non_null(strstr((const char *)result.message.data, message ? message : ""));
        release(result);
    }
}

static void assert_reads(const char *folder, bytes input, const char *encoding, bytes expected)
{
    assert_outcome(folder, input, encoding, expected, LW_OK, NULL);
}

static void assert_refused(const char *folder, bytes input, const char *kind)
{
    for (int way = 0; way < 2; way++) {
        outcome result = read_way(folder, input, NULL, way);
        assert_fails(result.status, LW_ERROR_FORMAT, kind);
        assert_non_null(strstr(lw_last_error(), "input: "));
        release(result);
    }
}

static void line_ends_become_lf(void **state)
{
    assert_reads(*state, BYTES("a\r\nb\rc\n\r\r\n\u00E9\nd"), NULL, BYTES("a\nb\nc\n\n\n\u00E9\nd"));
    assert_reads(*state, BYTES("\r\u00E9\n"), NULL, BYTES("\n\u00E9\n"));
    assert_reads(*state, BYTES(""), NULL, BYTES(""));
}

static void a_byte_order_mark_gives_the_encoding(void **state)
{
    bytes text = BYTES("z\n\U0001F600");
    const char *const named[] = {NULL, "KOI8-R", "UTF-16"};
    for (size_t i = 0; i < LW_COUNT(named); i++) {
        assert_reads(*state, BYTES("\xEF\xBB\xBFz\r\n\U0001F600"), named[i], text);
        assert_reads(*state, BYTES("\xFF\xFEz\0\r\0\n\0\x3D\xD8\0\xDE"), named[i], text);
        assert_reads(*state, BYTES("\xFE\xFF\0z\0\n\xD8\x3D\xDE\0"), named[i], text);
        assert_reads(*state, BYTES("\xFF\xFE\0\0z\0\0\0\n\0\0\0\0\xF6\1\0"), named[i], text);
        assert_reads(*state, BYTES("\0\0\xFE\xFF\0\0\0z\0\0\0\n\0\1\xF6\0"), named[i], text);
    }
    assert_reads(*state, BYTES("\xEF\xBB\xBF"), NULL, BYTES(""));
    assert_reads(*state, BYTES("\xFF\xFE"), NULL, BYTES(""));
    assert_reads(*state, BYTES("\uFEFF\uFEFFz"), NULL, BYTES("\uFEFFz"));
}

static void an_encoding_can_be_named(void **state)
{
    assert_reads(*state, BYTES("\x93\xFA\x96\x7B\r\n"), "CP932", BYTES("\u65E5\u672C\n"));
    assert_reads(*state, BYTES("\x1B$BF|K\\\x1B(B."), "iso-2022-jp", BYTES("\u65E5\u672C."));
    assert_reads(*state, BYTES("\0t\0h\0e\0 \0t\0i\0d\0e"), "UTF-16BE", BYTES("the tide"));
    /* iconv holds this letter back, since a vowel point might follow. */
    assert_reads(*state, BYTES("\xE0"), "CP1255", BYTES("\u05D0"));

    const char *const unknown[] = {
        "KLINGON", "", " ", "//IGNORE", "UTF-8//TRANSLIT", "UTF-8//IGNORE//IGNORE"};
    for (size_t i = 0; i < LW_COUNT(unknown); i++) {
        outcome result = read_way(*state, BYTES("a"), unknown[i], 0);
        assert_fails(result.status, LW_ERROR_ARGUMENT, "iconv -l");
        release(result);
    }
}

static void what_does_not_decode_fails_or_is_passed_over(void **state)
{
    const struct {
        const char *encoding;
        bytes input;
        int offset;
        bytes before;
        bytes whole;
    } cases[] = {
        {"UTF-8", BYTES("caf\xE9 \x93\u00E9"), 3, BYTES("caf"), BYTES("caf \u00E9")},
        {"UTF-8", BYTES("cut\xF0\x9F\x98"), 3, BYTES("cut"), BYTES("cut")},
        {"UTF-8", BYTES("\u00E9\xF4\x90\x80\x80z"), 2, BYTES("\u00E9"), BYTES("\u00E9z")},
        {"UTF-8", BYTES("\xF8\x88\x80\x80\x80z"), 0, BYTES(""), BYTES("z")},
        {"UTF-8", BYTES("a\xED\xA0\x80\xC0\x80z"), 1, BYTES("a"), BYTES("az")},
        {"UTF-8", BYTES("\xFF\xFEy\0\x3D\xD8z\0\0\xDEz"), 4, BYTES("y"), BYTES("yz")},
        {"UTF-32BE", BYTES("\0\0\0y\0\x11\0\0\0\0\0z\0"), 4, BYTES("y"), BYTES("yz")},
        {"UCS-4BE", BYTES("\0\0\0y\0\0\xD8\0\0\0\0z"), 4, BYTES("y"), BYTES("yz")},
        {"GBK", BYTES("\xD6\xD0\xD6\n\xCE"), 2, BYTES("\u4E2D"), BYTES("\u4E2D\n")},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char offset[32];
        char ignoring[32];
        (void)snprintf(offset, sizeof offset, "at offset %d", cases[i].offset);
        (void)snprintf(ignoring, sizeof ignoring, "%s//IGNORE", cases[i].encoding);
        assert_outcome(*state, cases[i].input, cases[i].encoding, cases[i].before, LW_ERROR_FORMAT, offset);
        assert_outcome(*state, cases[i].input, ignoring, cases[i].whole, LW_OK, offset);
    }
}

/* Whoever takes the first piece for the whole of a short file must not get a part of it. */
static void by_default_a_piece_fails_whole_and_names_no_option(void **state)
{
    lw_reader *reader = NULL;
    bytes piece = {0};
    assert_ok(lw_reader_open(&reader, test_write_file(*state, "input", "caf\xE9s", 5).text, NULL));
    assert_fails(lw_reader_next(&piece.data, &piece.length, reader), LW_ERROR_FORMAT, "convert it to UTF-8");
    assert_int_equal(piece.length, 0);
    lw_reader_close(reader);
}

static void binary_files_are_refused_by_kind(void **state)
{
    assert_refused(*state, BYTES("%PDF-1.7\n%\xE2\xE3\xCF\xD3\n"),
                   "a PDF, not text; the program and Python read it");
    assert_refused(*state, BYTES("%PDF-1.4\r\n1 0 obj\r\n<< /Type /Catalog >>"), "a PDF");
    assert_refused(*state, BYTES("PK\3\4\x14\0"), "docx");
    assert_refused(*state, BYTES("\x1F\x8B\x08\0"), "gzip");
    assert_refused(*state, BYTES("\x89PNG\r\n\x1A\n"), "PNG");
    assert_refused(*state, BYTES("\xFF\xD8\xFF\xE0"), "JPEG");
    assert_refused(*state, BYTES("\177ELF\2\1\1"), "ELF");
    assert_refused(*state, BYTES("GIF89a\1\0\1\0\0\0\0\0\0\x80"), "GIF");
    assert_refused(*state, BYTES("t\0h\0e\0 \0t\0i\0d\0e\0"), "--encoding UTF-16LE");
    assert_refused(*state, BYTES("a header\n\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "binary data");

    char noise[6000] = {0};
    assert_refused(*state, (bytes){noise, sizeof noise}, "binary data");
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (char)lw_random_next(&seed);
    }
    outcome result = read_way(*state, (bytes){noise, sizeof noise}, "LATIN1", 0);
    assert_fails(result.status, LW_ERROR_FORMAT, "binary data");
    release(result);

    result = read_all(*state, NULL);
    assert_fails(result.status, LW_ERROR_IO, "a folder");
    release(result);
    result = read_all(test_join(*state, "absent").text, NULL);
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
        assert_reads(*state, texts[i], NULL, texts[i]);
    }
}

static void characters_survive_the_edge_of_a_read(void **state)
{
    test_bytes input = {0};
    test_bytes expected = {0};
    for (size_t i = 0; i < 8000; i++) {
        test_put(&input, "\U0001F600\r\n\x80", 7);
        test_put(&expected, "\U0001F600\n", 5);
    }
    assert_outcome(*state, (bytes){(const char *)input.data, input.length}, "UTF-8//IGNORE",
                   (bytes){(const char *)expected.data, expected.length}, LW_OK, "the first at offset 6");
    free(input.data);
    free(expected.data);
}

static void verbatim_bytes_are_untouched_and_counted(void **state)
{
    bytes input = BYTES("PK\3\4\r\n\xFF\0");
    lw_reader *reader = NULL;
    assert_ok(lw_reader_open(&reader, test_write_file(*state, "input", input.data, input.length).text,
                             &(lw_reader_options){.verbatim = true}));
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

static void read_pipe_until_a_signal(int flags)
{
    int ends[2];
    assert_int_equal(pipe2(ends, flags), 0);
    int saved = dup(STDIN_FILENO);
    dup2(ends[0], STDIN_FILENO);
    struct sigaction action = {.sa_handler = ignore_signal};
    struct itimerval timer = {{0, 20000}, {0, 20000}};
    assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
    assert_int_equal(setitimer(ITIMER_REAL, &timer, NULL), 0);

    lw_reader *reader = NULL;
    bytes piece = {0};
    assert_ok(lw_reader_open(&reader, "-", NULL));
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

static void a_pipe_is_read_as_it_arrives_until_a_signal(void **state)
{
    (void)state;
    read_pipe_until_a_signal(0);
    read_pipe_until_a_signal(O_NONBLOCK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(line_ends_become_lf),
        test_in_folder(a_byte_order_mark_gives_the_encoding),
        test_in_folder(an_encoding_can_be_named),
        test_in_folder(what_does_not_decode_fails_or_is_passed_over),
        test_in_folder(by_default_a_piece_fails_whole_and_names_no_option),
        test_in_folder(binary_files_are_refused_by_kind),
        test_in_folder(text_that_resembles_a_binary_file_is_text),
        test_in_folder(characters_survive_the_edge_of_a_read),
        test_in_folder(verbatim_bytes_are_untouched_and_counted),
        test_in_folder(a_pipe_is_read_as_it_arrives_until_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
