#include "recalled.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "output.h"
#include "stream/stream.h"

#define TURN_PREFIX "turn "

static const char *const state_names[] = {
    [LW_RECALL_OFF] = "off",
    [LW_RECALL_ON] = "on",
    [LW_RECALL_FULL] = "full",
    [LW_RECALL_FAILED] = "failed",
};

static bool is_turn(const char *source)
{
    return strncmp(source, TURN_PREFIX, strlen(TURN_PREFIX)) == 0;
}

cli_phrase cli_turn_source(uint64_t number, const char *role)
{
    return cli_format(TURN_PREFIX "%" PRIu64 " (%s)", number, role);
}

char *cli_file_source(const char *name)
{
    return lw_format("%s%s", is_turn(name) ? "./" : "", name);
}

lw_recall_info cli_recall_info(const lw_stream *stream)
{
    lw_recall_info info = LW_RECALL_INFO_INIT;
    lw_status status = lw_stream_get_recall_info(&info, stream);
    assert(status == LW_OK);
    (void)status;
    return info;
}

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
    cli_phrase lines = cli_format(", lines %" PRIu64 "-%" PRIu64, passage->first_line, passage->last_line);
    if (passage->first_line == passage->last_line) {
        lines = cli_format(", line %" PRIu64, passage->first_line);
    }
    say("recalled   %s%s", passage->source, is_turn(passage->source) ? "" : lines.text);
}

void cli_list_recalled(const lw_stream *stream, cli_say_fn say)
{
    for (size_t i = 0; i < cli_recall_info(stream).passages; i++) {
        lw_passage passage = cli_passage(stream, i);
        bool is_repeat = i > 0 && strcmp(passage.source, cli_passage(stream, i - 1).source) == 0;
        if (!is_repeat || !is_turn(passage.source)) {
            say_place(&passage, say);
        }
    }
}

void cli_show_recalled(const lw_stream *stream, cli_say_fn say)
{
    for (size_t i = 0; i < cli_recall_info(stream).passages; i++) {
        lw_passage passage = cli_passage(stream, i);
        say_place(&passage, say);
        for (size_t at = 0; at < passage.length;) {
            size_t length = strcspn(passage.text + at, "\n");
            say("  | %.*s", (int)length, passage.text + at);
            at += length + 1;
        }
    }
}

void cli_warn_of_tape(lw_recall_state *told, const lw_stream *stream)
{
    lw_recall_info info = cli_recall_info(stream);
    if (info.state == *told) {
        return;
    }
    if (info.state == LW_RECALL_FULL) {
        cli_warn("%s; --tape-limit allows more", info.message);
    } else if (info.state == LW_RECALL_FAILED) {
        cli_warn("recall is off: %s; --tape-folder puts the tape elsewhere", info.message);
    }
    *told = info.state;
}

lw_status cli_require_tape(const lw_stream *stream, const char *path)
{
    lw_status status = lw_recorder_check_savable(&stream->recorder, path);
    return status == LW_OK ? LW_OK
                           : LW_FAIL(status, "%s; --tape-folder puts the tape elsewhere", lw_last_error());
}

json_t *cli_json_with_tape(json_t *object, const lw_stream *stream)
{
    lw_recall_info info = cli_recall_info(stream);
    return cli_json_merge(object,
                          json_pack("{ss sI sI}", "recall", state_names[info.state], "tape_tokens",
                                    (json_int_t)info.tape_tokens, "tape_bytes", (json_int_t)info.tape_bytes));
}
