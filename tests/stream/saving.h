/* What the tests of state files share. */
#ifndef LW_TESTS_SAVING_H
#define LW_TESTS_SAVING_H

#include "story.h"

/* In bytes; see docs/formats.md. */
enum {
    STATE_PREAMBLE = 24,
    STATE_CHUNK_HEAD = 8,
    STATE_SUM = 8
};

/* Gemma 3 with 4 layers, of which 2 slide, and heads of 8, which need padding. The samples are
 * bound to it, so it can never change. */
tiny_model small_mixed_model(void);

/* The same with one layer, so that all its layers slide, over 360 tokens. */
tiny_model small_sliding_model(void);

lw_model *write_and_load(const tiny_model *tiny, const char *folder);

/* With a window of 32, 64 cells, 96 recall slots, and the tape in `folder`. Valid until the next call. */
lw_stream_options small_options(const char *folder, lw_attention attention);

/* Reads a marked text with a fact in it, recalls that if it can, and begins a reply, up to this many tokens.
 */
void tell_story(lw_stream *stream, uint64_t tokens);

/* Samples a token, with penalties, and feeds it. */
lw_token say_next(lw_stream *stream);

lw_stream *load_stream(const lw_model *model, const char *path);

typedef struct file_bytes {
    uint8_t *data; /* to be released with free() */
    size_t size;
} file_bytes;

file_bytes bytes_of(const char *path);
void assert_file_is(const char *path, file_bytes expected);

/* Keeps the note, as a file_bytes. */
bool keep_note(void *user, const void *note, size_t length);

#endif
