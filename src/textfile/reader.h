/* Reads a text file, and yields UTF-8 with LF line ends, in fixed memory. */
#ifndef LW_TEXTFILE_READER_H
#define LW_TEXTFILE_READER_H

#include "base/file.h"

typedef struct lw_reader lw_reader;

typedef struct lw_reader_options {
    /* Of a file with no byte-order mark: a name that iconv knows, or NULL for UTF-8. Bytes that do not decode
     * are an error, unless //IGNORE follows the name. */
    const char *encoding;
    const char *option; /* by which the user names an encoding, for messages; NULL if there is none */
    bool verbatim;      /* passes the bytes through untouched */
    bool salvages;      /* yields all the text before bytes that do not decode, and only then fails */
} lw_reader_options;

/* Fails with LW_ERROR_ARGUMENT if the options' encoding is unknown. */
lw_status lw_reader_check_encoding(const lw_reader_options *options);

/* "-" is standard input; pipes work. The options may be NULL, and their strings must outlive the reader. A
 * regular file that is not text is refused here; a pipe is refused by lw_reader_next(). */
lw_status lw_reader_open(lw_reader **out, const char *path, const lw_reader_options *options);

/* The same for part of a file that stays the caller's. `name` is for messages. */
lw_status lw_reader_open_part(lw_reader **out, const char *name, lw_file_part part,
                              const lw_reader_options *options);

/* The next piece of UTF-8, as soon as it arrives, valid until the reader's next call. The length is 0 at the
 * end. Returns LW_CANCELLED if a signal interrupted the read; nothing is lost, and the call may be repeated.
 */
lw_status lw_reader_next(const char **text, size_t *length, lw_reader *reader);

/* NULL, or, once //IGNORE has passed over bytes, a line that says so. */
const char *lw_reader_note(const lw_reader *reader);

/* In bytes of the file. The total is 0 if it is unknown. */
void lw_reader_progress(uint64_t *done, uint64_t *total, const lw_reader *reader);

void lw_reader_close(lw_reader *reader);

/* All of a small file, with a NUL after it. Free the text whether or not this succeeds. `what` is for the
 * message that it passes the limit. */
lw_status lw_read_text(char **text, size_t *length, const char *path, size_t limit, const char *what);

#endif
