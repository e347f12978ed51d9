#include "chat/whole.h"

#include <math.h>

#include "chat/whole/pass.h"
#include "stream/recall/intent.h"

/* A question about one detail is served by the lines that bear on it. */
static lw_status wants_summary(bool *out, lw_whole_pass *pass)
{
    *out = true;
    if (!*pass->question) {
        return LW_OK;
    }
    double weights[LW_INTENTS];
    LW_TRY(lw_weigh_intents(weights, pass->stream->model, (lw_string){pass->question, strlen(pass->question)},
                            lw_headway_goes_on, &pass->headway));
    *out = fmax(weights[LW_INTENT_SUMMARY], weights[LW_INTENT_END]) >
           fmax(weights[LW_INTENT_EVERY], weights[LW_INTENT_DETAIL]);
    return LW_OK;
}

static lw_status take_notes(char **notes, lw_whole_pass *pass)
{
    bool summarizes = false;
    LW_TRY(wants_summary(&summarizes, pass));
    LW_TRY(summarizes ? lw_summarize(pass) : lw_list_cases(pass));
    *notes = pass->notes;
    pass->notes = NULL;
    return LW_OK;
}

lw_status lw_read_whole(char **notes, lw_stream *stream, const lw_chat_format *format, lw_string question,
                        lw_progress_fn on_progress, void *user)
{
    *notes = NULL;
    lw_whole_pass *pass = NULL;
    lw_status status =
        lw_whole_pass_create(&pass, stream, format, question, (lw_headway){on_progress, .user = user});
    status = status == LW_OK ? take_notes(notes, pass) : status;
    lw_whole_pass_free(pass);
    return status;
}
