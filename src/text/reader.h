/* Reads a text file as people save it, and yields UTF-8 with LF line ends, in fixed memory. */
#ifndef LW_TEXT_READER_H
#define LW_TEXT_READER_H

#include <longwave/common.h>

typedef struct lw_reader lw_reader;

/* "-" is standard input; pipes work. `verbatim` passes the bytes through untouched. A regular file that is
 * not text is refused here; a pipe is refused by lw_reader_next(). */
lw_status lw_reader_open(lw_reader **out, const char *path, bool verbatim);

/* The next piece of UTF-8, as soon as it arrives, valid until the reader's next call. The length is 0 at the
 * end. Returns LW_CANCELLED if a signal interrupted the read; nothing is lost, and the call may be repeated.
 */
lw_status lw_reader_next(const char **text, size_t *length, lw_reader *reader);

/* NULL, or, once only, a line that says how bytes that are not UTF-8 were read. */
const char *lw_reader_take_note(lw_reader *reader);

/* In bytes of the file. The total is 0 if it is unknown. */
void lw_reader_progress(uint64_t *done, uint64_t *total, const lw_reader *reader);

void lw_reader_close(lw_reader *reader);

#endif
