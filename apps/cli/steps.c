#include "steps.h"

#include "base/memory.h"
#include "base/numbers.h"

/* Snapshots beyond `least` only save time, so the default gives way to a small memory. */
static lw_status grow_snapshots(cli_conversation *conversation, size_t least)
{
    const cli_settings *settings = conversation->settings;
    cli_snapshots *snapshots = &conversation->timeline.snapshots;
    while (snapshots->count < lw_max(settings->snapshots, least)) {
        /* None has its pages yet, so the machine must have room for all of them and the state at once. */
        uint64_t bytes = (snapshots->count + 2) * cli_stream_info(conversation->stream).state_bytes;
        lw_status status = snapshots->count < least ? LW_OK : lw_require_memory(bytes, "the snapshots");
        if (status == LW_OK) {
            status = cli_snapshots_grow(snapshots, conversation->stream);
        }
        if (status != LW_OK && snapshots->count < least) {
            return status;
        }
        if (status != LW_OK && cli_given(settings, CLI_SNAPSHOTS)) {
            return LW_FAIL(status, "%s; lower --snapshots", lw_last_error());
        }
        if (status != LW_OK) {
            cli_note("there is memory for only %zu of the snapshots, so /undo is slower", snapshots->count);
            break;
        }
    }
    return LW_OK;
}

lw_status cli_steps_allow(cli_conversation *conversation)
{
    cli_timeline *timeline = &conversation->timeline;
    bool is_resumed = conversation->reused_tokens > 0;
    LW_TRY(grow_snapshots(conversation, (size_t)is_resumed + (size_t)conversation->rewrites));
    if (is_resumed) {
        LW_TRY(cli_snapshots_take(&timeline->snapshots, conversation->stream, 0));
        timeline->snapshots.keeps_first = true;
    }
    cli_journal_open(&timeline->journal, conversation->settings->tape_folder);
    return LW_OK;
}

lw_status cli_step_begin(cli_conversation *conversation)
{
    cli_timeline *timeline = &conversation->timeline;
    cli_standing *standing = &conversation->standing;
    LW_TRY(cli_timeline_catch_up(timeline));

    cli_place place = timeline->at;
    lw_reply reply = cli_conversation_last_reply(conversation);
    cli_timeline_add_memo(timeline, standing, sizeof *standing);
    cli_timeline_add_memo(timeline, reply.text, reply.text ? reply.length : 0);
    standing->steps++;
    standing->last_step = place;
    return LW_OK;
}

lw_status cli_step_undo(cli_conversation *conversation)
{
    const cli_journal *journal = &conversation->timeline.journal;
    cli_place start = conversation->standing.last_step;
    cli_place place = start;
    cli_record record;
    cli_standing before;
    LW_TRY(cli_journal_read(&record, &before, sizeof before, &place, journal));
    LW_TRY(cli_journal_read(&record, conversation->reply_text, CLI_MOST_REPLY_BYTES, &place, journal));
    conversation->standing = before;
    return cli_timeline_cut(&conversation->timeline, start);
}

lw_status cli_step_undo_reply(cli_conversation *conversation)
{
    const cli_last_reply *reply = &conversation->standing.reply;
    LW_TRY(cli_timeline_cut(&conversation->timeline, reply->start));
    cli_conversation_expect_reply(conversation, reply->start, reply->retries + 1);
    return LW_OK;
}
