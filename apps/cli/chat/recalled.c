#include "cli/chat/recalled.h"

#include <assert.h>
#include <string.h>

#include "cli/term/output.h"
#include "stream/recall/source.h"

static const char *const state_names[] = {
    [LW_RECALL_OFF] = "off",
    [LW_RECALL_ON] = "on",
    [LW_RECALL_FULL] = "full",
    [LW_RECALL_FAILED] = "failed",
};

lw_passage cli_passage(const lw_stream *stream, size_t index)
{
    lw_passage passage = LW_PASSAGE_INIT;
    lw_status status = lw_stream_get_passage(&passage, stream, index);
    assert(status == LW_OK);
    (void)status;
    return passage;
}

static void say_place(const lw_passage *passage, cli_say_fn say)
{
    say("recalled   %s%s", passage->source,
        lw_say_lines(passage->source, passage->first_line, passage->last_line).text);
}

void cli_list_recalled(const lw_stream *stream, const char *whole, cli_say_fn say)
{
    lw_recall_info info = lw_recall_info_of(stream);
    if (info.needs_whole) {
        cli_note(
            "this seems to ask about all of the text, and the model has seen only parts; %s reads it all",
            whole);
    }
    if (info.lookup == LW_LOOKUP_EMPTY || info.lookup == LW_LOOKUP_WHOLE) {
        say("recalled   %s",
            info.lookup == LW_LOOKUP_EMPTY ? "nothing: no passage matches" : "notes on all of the text");
    }
    for (size_t i = 0; i < info.passages; i++) {
        lw_passage passage = cli_passage(stream, i);
        bool is_repeat = i > 0 && strcmp(passage.source, cli_passage(stream, i - 1).source) == 0;
        if (!is_repeat || *lw_say_lines(passage.source, passage.first_line, passage.last_line).text) {
            say_place(&passage, say);
        }
    }
}

void cli_show_recalled(const lw_stream *stream, cli_say_fn say)
{
    for (size_t i = 0; i < lw_recall_info_of(stream).passages; i++) {
        lw_passage passage = cli_passage(stream, i);
        say_place(&passage, say);
        if (*passage.heading) {
            say("  # %s", passage.heading);
        }
        for (size_t at = 0; at < passage.length;) {
            size_t length = strcspn(passage.text + at, "\n");
            say("  | %.*s", (int)length, passage.text + at);
            at += length + 1;
        }
    }
}

json_t *cli_json_with_tape(json_t *object, const lw_stream *stream)
{
    lw_recall_info info = lw_recall_info_of(stream);
    return cli_json_merge(object,
                          json_pack("{ss sI sI}", "recall", state_names[info.state], "tape_tokens",
                                    (json_int_t)info.tape_tokens, "tape_bytes", (json_int_t)info.tape_bytes));
}
