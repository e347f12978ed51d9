#include "chat/whole/pass.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/wording.h"

enum {
    MOST_NOTE_TOKENS = 4096
};

static lw_status start_walk(lw_whole_pass *pass)
{
    return lw_walk_start(&pass->walk, pass->stream, lw_held_tokens(pass->stream) * 3 / 4);
}

lw_status lw_whole_pass_create(lw_whole_pass **out, const lw_stream *stream, const lw_chat_format *format,
                               lw_string question, lw_headway headway)
{
    *out = NULL;
    LW_TRY(lw_stream_check_unpoisoned(stream));
    if (!stream->recorder.tape) {
        return LW_FAIL(LW_ERROR_IO, "cannot pass over the whole text: %s",
                       *stream->recorder.failure ? stream->recorder.failure : "it is on no tape");
    }
    lw_whole_pass *pass = *out = lw_alloc(1, sizeof *pass);
    LW_TRY(pass ? LW_OK : LW_ERROR_MEMORY);
    size_t held = lw_held_tokens(stream);
    pass->stream = stream;
    pass->format = format;
    pass->room = lw_min(held / 2, MOST_NOTE_TOKENS); /* a reply may copy them all */
    size_t length = lw_utf8_fit(question.text, question.length, lw_min(LW_PASS_QUESTION_BYTES, held));
    if (length > 0) {
        memcpy(pass->question, question.text, length);
        lw_put_on_one_line(pass->question, length);
    }

    LW_TRY(start_walk(pass));
    pass->headway = headway;
    pass->headway.total = pass->walk.range.end - pass->walk.range.start;
    uint64_t lost = lw_tape_start(stream->recorder.tape);
    return lost > 0
               ? lw_append(&pass->notes, "The first %s of the text are lost, and were not read. Say so.\n\n",
                           lw_say_tokens(lost).text)
               : LW_OK;
}

void lw_whole_pass_free(lw_whole_pass *pass)
{
    if (pass) {
        lw_aside_close(&pass->aside);
        free(pass->notes);
        free(pass);
    }
}

lw_status lw_whole_pass_begin(lw_whole_pass *pass)
{
    LW_TRY(start_walk(pass));
    return lw_whole_pass_advance(pass);
}

lw_status lw_whole_pass_advance(lw_whole_pass *pass)
{
    LW_TRY(lw_walk_next(&pass->entry, &pass->walk));
    uint64_t position = *pass->entry.text ? pass->entry.position : pass->walk.range.end;
    pass->headway.done = lw_max(pass->headway.done, position - pass->walk.range.start);
    return lw_headway_report(&pass->headway);
}
