/* Text with facts in it, and streams that can recall them. */
#ifndef LW_TESTS_STORY_H
#define LW_TESTS_STORY_H

#include "running.h"

enum {
    STORY_WINDOW = 192,
    STORY_SLOTS = 300 /* more than two steps */
};

/* With STORY_WINDOW, 48 cells, STORY_SLOTS, and the tape in `folder`. They are valid until the next call. */
lw_stream_options recall_options(const char *folder, uint64_t tape_limit);

lw_stream *create_stream(const lw_model *model, lw_stream_options options);

/* One token for each byte. */
void feed_text(lw_stream *stream, const char *text);

/* Seeded lines of 40 tokens, whose words have only the letters a to h. */
void feed_filler(lw_stream *stream, size_t lines, uint64_t seed);

lw_recall_info recall_info_of(const lw_stream *stream);
lw_passage passage_of(const lw_stream *stream, size_t index);

/* Recalls, and returns the first passage that holds `words`. Its text is NULL if none does. */
lw_passage ask_for(lw_stream *stream, const char *question, const char *words);

/* Feeds both the same text, which crosses a fold, and compares their logits. */
bool go_on_alike(lw_stream *one, lw_stream *other);

#endif
