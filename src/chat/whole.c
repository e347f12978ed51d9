#include "chat/whole.h"

#include "base/error.h"

lw_status lw_read_whole(char **notes, lw_stream *stream, const lw_chat_format *format, lw_string question,
                        lw_progress_fn on_progress, void *user)
{
    (void)stream, (void)format, (void)question, (void)on_progress, (void)user;
    *notes = NULL;
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "a pass over the whole tape is not written yet");
}
