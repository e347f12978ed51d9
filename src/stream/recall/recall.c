/* From a question to passages that the model has read. */
#include "stream/recall/recall.h"

#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "stream/recall/framing.h"
#include "stream/recall/search.h"
#include "stream/sampling/dictation.h"
#include "stream/stream.h"
#include "tokenizer/tokens.h"

lw_status lw_stream_mark(lw_stream *stream, const char *source, uint64_t first_line)
{
    if (!source) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the source's name is NULL");
    }
    lw_recorder_mark(&stream->recorder, source, first_line);
    return LW_OK;
}

static bool needs_recall(const lw_stream *stream)
{
    return stream->recorder.tape && lw_stream_info_of(stream).exact_tokens < stream->tokens;
}

/* It is users' text, and so yields no special token. */
static lw_status show(lw_stream *stream, lw_string text, lw_progress_fn on_progress, void *user)
{
    lw_token_list list = {0};
    lw_status status =
        lw_encode_sequel(stream->model->tokenizer, text.text, text.length, lw_token_list_add, &list);
    status = status == LW_OK ? lw_stream_show(stream, list.items, list.count, on_progress, user) : status;
    free(list.items);
    return status;
}

/* What the model has not read in full is not listed. */
static lw_status conclude(lw_stream *stream, lw_status status)
{
    if (status != LW_OK) {
        lw_passages_clear(stream->passages);
    }
    return status;
}

static lw_status look_up(lw_tape_aim *aim, lw_stream *stream, lw_inquiry inquiry, lw_progress_fn on_progress,
                         void *user)
{
    *aim = LW_AIM_WORDS;
    lw_passages_clear(stream->passages);
    bool is_needed = inquiry.question.length > 0 && needs_recall(stream);
    return is_needed ? lw_search_tape(aim, stream, inquiry, on_progress, user) : LW_OK;
}

lw_status lw_stream_look_up(lw_stream *stream, lw_inquiry inquiry)
{
    lw_tape_aim aim;
    return look_up(&aim, stream, inquiry, NULL, NULL);
}

lw_status lw_stream_inquire(lw_stream *stream, lw_inquiry inquiry, lw_progress_fn on_progress, void *user)
{
    LW_TRY(lw_stream_check_unpoisoned(stream));
    if (!stream->passages) {
        return LW_OK;
    }
    lw_tape_aim aim;
    LW_TRY(look_up(&aim, stream, inquiry, on_progress, user));
    if (stream->passages->count == 0) {
        return LW_OK;
    }
    char *text = lw_frame_passages(stream->passages, aim, inquiry);
    lw_status status =
        text ? show(stream, (lw_string){text, strlen(text)}, on_progress, user) : LW_ERROR_MEMORY;
    free(text);
    return conclude(stream, status);
}

lw_status lw_stream_recall(lw_stream *stream, const char *question, size_t length, lw_progress_fn on_progress,
                           void *user)
{
    if (!question && length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the question is NULL");
    }
    return lw_stream_inquire(stream, (lw_inquiry){.question = {question, length}}, on_progress, user);
}

lw_status lw_stream_show_notes(lw_stream *stream, lw_string framed, lw_progress_fn on_progress, void *user)
{
    lw_passages_clear(stream->passages);
    stream->passages->lookup = LW_LOOKUP_WHOLE;
    lw_passages_keep_list(stream->passages, lw_find_list(framed));
    return conclude(stream, show(stream, framed, on_progress, user));
}

static size_t passage_count(const lw_stream *stream)
{
    return stream->passages ? stream->passages->count : 0;
}

lw_status lw_stream_get_recall_info(lw_recall_info *out, const lw_stream *stream)
{
    lw_recall_info info = lw_recorder_report(&stream->recorder);
    if (stream->passages) {
        info.passages = stream->passages->count;
        info.lookup = stream->passages->lookup;
        info.needs_whole = stream->passages->needs_whole;
    }
    return lw_write_info(out, &info, "lw_recall_info");
}

lw_status lw_stream_get_passage(lw_passage *out, const lw_stream *stream, size_t index)
{
    if (index >= passage_count(stream)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "there is no passage %zu: %zu were recalled", index,
                       passage_count(stream));
    }
    lw_passage passage = lw_passages_get(stream->passages, index);
    return lw_write_info(out, &passage, "lw_passage");
}
