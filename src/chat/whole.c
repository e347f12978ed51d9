#include "chat/whole.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/wording.h"
#include "chat/whole/pass.h"
#include "stream/recall/intent.h"

enum {
    QUESTION_BYTES = 512,
    MOST_NOTE_TOKENS = 4096
};

static bool on_weighing(void *headway, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return lw_headway_report(headway) == LW_OK;
}

static lw_status wants_summary(bool *out, lw_whole_pass *pass)
{
    *out = true;
    if (!*pass->question) {
        return LW_OK;
    }
    double weights[LW_INTENTS];
    LW_TRY(lw_weigh_intents(weights, pass->stream->model, (lw_string){pass->question, strlen(pass->question)},
                            on_weighing, &pass->headway));
    *out = fmax(weights[LW_INTENT_SUMMARY], weights[LW_INTENT_END]) >
           fmax(weights[LW_INTENT_EVERY], weights[LW_INTENT_DETAIL]);
    return LW_OK;
}

static lw_status take_notes(lw_whole_pass *pass, const lw_chat_format *format)
{
    const lw_stream *stream = pass->stream;
    size_t held = lw_held_tokens(stream);
    pass->room = lw_min(held / 2, MOST_NOTE_TOKENS); /* a reply may copy them all */
    LW_TRY(lw_walk_start(&pass->walk, stream, held * 3 / 4));
    pass->headway.total = pass->walk.range.end - pass->walk.range.start;
    uint64_t lost = lw_tape_start(stream->recorder.tape);
    if (lost > 0) {
        LW_TRY(lw_append(&pass->notes, "The first %s of the text are lost, and were not read. Say so.\n\n",
                         lw_say_tokens(lost).text));
    }

    bool summarizes = false;
    LW_TRY(wants_summary(&summarizes, pass));
    LW_TRY(lw_aside_open(&pass->aside, stream, format, summarizes ? LW_SUMMARY_TOKENS : LW_CASES_TOKENS,
                         &pass->headway));
    return summarizes ? lw_summarize(pass) : lw_list_cases(pass);
}

lw_status lw_read_whole(char **notes, lw_stream *stream, const lw_chat_format *format, lw_string question,
                        lw_progress_fn on_progress, void *user)
{
    *notes = NULL;
    LW_TRY(lw_stream_check_unpoisoned(stream));
    if (!stream->recorder.tape) {
        return LW_FAIL(LW_ERROR_IO, "cannot read all of the text again: %s",
                       *stream->recorder.failure ? stream->recorder.failure : "it is on no tape");
    }
    char line[QUESTION_BYTES + 1] = "";
    size_t length =
        lw_utf8_fit(question.text, question.length, lw_min(QUESTION_BYTES, lw_held_tokens(stream)));
    if (length > 0) {
        memcpy(line, question.text, length);
        lw_put_on_one_line(line, length);
    }

    lw_whole_pass *pass = lw_alloc(1, sizeof *pass);
    LW_TRY(pass ? LW_OK : LW_ERROR_MEMORY);
    pass->stream = stream;
    pass->question = line;
    pass->headway = (lw_headway){on_progress, .user = user};
    lw_status status = take_notes(pass, format);
    if (status == LW_OK) {
        *notes = pass->notes;
    } else {
        free(pass->notes);
    }
    lw_aside_close(&pass->aside);
    free(pass);
    return status;
}
