#include "chat/player.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "chat/whole.h"
#include "stream/recall/framing.h"
#include "stream/snapshot.h"
#include "stream/stream.h"

uint64_t lw_player_position(const lw_player *player)
{
    return player->ahead ? lw_max(player->recorded, player->stream->tokens) : player->stream->tokens;
}

/* Appends a line to the file of LONGWAVE_TRACE, in one write, since streams may share it. */
static void trace(uint64_t position, const lw_event *event)
{
    static const char *const names[] = {
        [LW_EVENT_TOKENS] = "tokens", [LW_EVENT_MARK] = "mark",   [LW_EVENT_REPLY] = "reply",
        [LW_EVENT_PROMPT] = "prompt", [LW_EVENT_SKIM] = "skim",   [LW_EVENT_READ] = "read",
        [LW_EVENT_RECALL] = "recall", [LW_EVENT_WHOLE] = "whole", [LW_EVENT_NOTES] = "notes"};
    const char *path = secure_getenv("LONGWAVE_TRACE");
    char *line = NULL;
    size_t length = 0;
    FILE *out = path && *path ? open_memstream(&line, &length) : NULL;
    if (!out) {
        return;
    }
    (void)fprintf(out, "%" PRIu64 " %s", position, names[event->kind]);
    if (event->kind == LW_EVENT_MARK) {
        (void)fprintf(out, " %" PRIu64, event->first_line);
    }
    for (size_t i = 0; i < event->length; i++) {
        if (event->kind == LW_EVENT_TOKENS) {
            (void)fprintf(out, " %" PRId32, event->tokens[i]);
        } else {
            (void)fprintf(out, "%s%c", i == 0 ? " " : "",
                          (uint8_t)event->text[i] < ' ' ? ' ' : event->text[i]);
        }
    }
    (void)fputc('\n', out);
    int file = fclose(out) == 0 ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        (void)!write(file, line, length);
        close(file);
    }
    free(line);
}

void lw_player_trace_token(const lw_player *player, lw_token token)
{
    trace(lw_player_position(player), &(lw_event){LW_EVENT_TOKENS, &token, .length = 1});
}

/* Gives how many of the tokens the state ahead has read. */
static lw_status record(size_t *skipped, lw_player *player, const lw_event *event)
{
    lw_stream *stream = player->stream;
    uint64_t position = lw_player_position(player);
    *skipped = lw_min(event->length, player->ahead->copy->tokens - position);
    lw_stream_record(stream, event->tokens, *skipped);
    player->recorded = position + *skipped;
    if (player->recorded == player->ahead->copy->tokens) {
        uint64_t random = stream->sampler.random;
        LW_TRY(lw_snapshot_adopt(stream, player->ahead));
        stream->sampler.random = random;
        player->ahead = NULL;
    }
    return LW_OK;
}

static lw_status play_tokens(lw_player *player, const lw_event *event, lw_progress_fn on_progress, void *user)
{
    size_t skipped = 0;
    LW_TRY(player->ahead ? record(&skipped, player, event) : LW_OK);
    const lw_token *tokens = event->tokens + skipped;
    size_t count = event->length - skipped;
    if (count == 0) {
        return LW_OK;
    }
    if (player->skimming && player->stream->recorder.tape) { /* with no tape, the text would be lost */
        lw_stream_skim(player->stream, tokens, count);
        return LW_OK;
    }
    lw_stream_teach(player->stream, !player->replying);
    return player->feed ? player->feed(player->user, tokens, count)
                        : lw_stream_feed(player->stream, tokens, count, on_progress, user);
}

static lw_inquiry inquiry_of(const lw_event *event)
{
    return (lw_inquiry){{event->text, event->length}, event->asking};
}

lw_status lw_player_take_notes(lw_event *out, const lw_player *player, const lw_event *whole,
                               lw_progress_fn on_progress, void *user)
{
    trace(lw_player_position(player), whole);
    char *notes = NULL;
    LW_TRY(
        lw_read_whole(&notes, player->stream, player->format, inquiry_of(whole).question, on_progress, user));
    char *framed = lw_frame_notes((lw_string){notes, strlen(notes)}, inquiry_of(whole));
    free(notes);
    *out = (lw_event){LW_EVENT_NOTES, .text = framed, .length = framed ? strlen(framed) : 0};
    return framed ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status play_notes(lw_player *player, const lw_event *notes, lw_progress_fn on_progress, void *user)
{
    trace(lw_player_position(player), notes);
    return lw_stream_show_notes(player->stream, (lw_string){notes->text, notes->length}, on_progress, user);
}

static lw_status play_whole(lw_player *player, const lw_event *whole, lw_progress_fn on_progress, void *user)
{
    lw_event notes;
    LW_TRY(lw_player_take_notes(&notes, player, whole, on_progress, user));
    lw_status status = play_notes(player, &notes, on_progress, user);
    free((char *)notes.text);
    return status;
}

lw_status lw_player_list(const lw_player *player, const lw_event *event)
{
    return event->kind == LW_EVENT_NOTES
               ? lw_stream_show_notes(player->stream, (lw_string){"", 0}, NULL, NULL)
               : lw_stream_look_up(player->stream, inquiry_of(event));
}

/* Sets a switch, of which only a change is news. */
static lw_status set(bool *member, bool value, const lw_player *player, const lw_event *event)
{
    if (*member != value) {
        trace(lw_player_position(player), event);
    }
    *member = value;
    return LW_OK;
}

lw_status lw_player_play(lw_player *player, const lw_event *event, lw_progress_fn on_progress, void *user)
{
    switch (event->kind) {
    case LW_EVENT_REPLY:
    case LW_EVENT_PROMPT:
        return set(&player->replying, event->kind == LW_EVENT_REPLY, player, event);
    case LW_EVENT_SKIM:
    case LW_EVENT_READ:
        return set(&player->skimming, event->kind == LW_EVENT_SKIM, player, event);
    case LW_EVENT_WHOLE:
        return player->ahead ? LW_OK : play_whole(player, event, on_progress, user);
    case LW_EVENT_NOTES:
        return play_notes(player, event, on_progress, user);
    default:
        trace(lw_player_position(player), event);
    }
    if (event->kind == LW_EVENT_TOKENS) {
        return play_tokens(player, event, on_progress, user);
    }
    if (event->kind == LW_EVENT_MARK) {
        return lw_stream_mark(player->stream, event->text, event->first_line);
    }
    return player->ahead ? LW_OK : lw_stream_inquire(player->stream, inquiry_of(event), on_progress, user);
}
