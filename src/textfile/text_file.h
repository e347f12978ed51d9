/* A user's text file, read in small slices as it arrives. */
#ifndef LW_TEXTFILE_TEXT_FILE_H
#define LW_TEXTFILE_TEXT_FILE_H

#include <longwave/text.h>

#include "textfile/reader.h"
#include "textfile/spool.h"

enum {
    /* A few hundred tokens, so that the bytes handed out stay a fair measure of the work done. */
    LW_SLICE_BYTES = 1024
};

struct lw_text_file {
    lw_observer observer;
    lw_reader_options decoding;
    bool rereadable; /* a regular file, which is open only while it is being read */
    bool noted;      /* the user has been told that bytes are passed over */
    bool ended;
    bool failed; /* to be read or decoded */
    lw_reader *reader;

    /* In place of a reader, for a document or a folder: its `size` bytes of a spool. */
    lw_spool *spool;
    uint64_t spool_start;
    struct lw_unspooling *unspooling; /* while it is open */
    bool is_folder;

    /* The reader's latest piece, and the bytes of the file that it came from. */
    const char *piece;
    size_t piece_length;
    size_t piece_used;
    uint64_t piece_start;
    uint64_t piece_end;
    uint64_t size; /* 0 if unknown */
    char path[];   /* and after it the encoding */
};

/* As lw_text_file_open(). */
lw_status lw_text_file_open_with(lw_text_file **out, const char *path, lw_reader_options decoding,
                                 const lw_observer *observer);

/* For the pieces from `start` to the spool's end. `encoding`, which may be NULL, is how they were decoded. */
lw_status lw_text_file_open_spooled(lw_text_file **out, const char *path, const char *encoding,
                                    lw_spool *spool, uint64_t start, const lw_observer *observer);

/* A rereadable file starts again if it is read after this. */
void lw_text_file_close(lw_text_file *file);

/* Waits for text without taking any, so that a pipe can be refused as early as a file. */
lw_status lw_text_file_wait(lw_text_file *file);

/* The next slice, valid until the next call: whole characters, unless the file is verbatim. The length is 0
 * at the end. */
lw_status lw_text_file_next(const char **text, size_t *length, lw_text_file *file);

/* Where the latest slice is from. The strings are valid as long as that is. */
typedef struct lw_text_origin {
    const char *file;  /* in a folder; or NULL */
    const char *place; /* in a document; or NULL */
    bool starts_file;  /* of a folder */
    bool starts_place;
} lw_text_origin;

lw_text_origin lw_text_file_origin(const lw_text_file *file);

/* Bytes of the file that have been handed out. */
uint64_t lw_text_file_done(const lw_text_file *file);

/* For messages: the path, or "standard input". */
const char *lw_text_file_name(const lw_text_file *file);

bool lw_is_standard_input(const char *path);

#endif
