#include "stream/recall/recorder.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

static lw_status create_tape(lw_recorder *recorder)
{
    uint64_t limit = recorder->limit ? recorder->limit : UINT64_MAX;
    lw_status status = lw_tape_create(&recorder->tape, recorder->tokenizer, recorder->folder, limit);
    (void)lw_recorder_check(recorder, status);
    return status;
}

lw_status lw_recorder_init(lw_recorder *recorder, const lw_tokenizer *tokenizer,
                           const lw_recall_options *options)
{
    *recorder = (lw_recorder){.tokenizer = tokenizer, .limit = options->tape_limit};
    if (options->tape_folder) {
        recorder->folder = lw_format("%s", options->tape_folder);
        if (!recorder->folder) {
            return LW_ERROR_MEMORY;
        }
    }
    return create_tape(recorder) == LW_ERROR_MEMORY ? LW_ERROR_MEMORY : LW_OK;
}

void lw_recorder_free(lw_recorder *recorder)
{
    lw_tape_free(recorder->tape);
    free(recorder->folder);
}

void lw_recorder_reset(lw_recorder *recorder)
{
    recorder->mark.waiting = false;
    recorder->failure[0] = '\0';
    recorder->came_without = false;
    if (recorder->tape) {
        lw_tape_clear(recorder->tape);
    } else if (recorder->tokenizer) {
        (void)create_tape(recorder);
    }
}

bool lw_recorder_check(lw_recorder *recorder, lw_status status)
{
    if (status != LW_OK) {
        (void)snprintf(recorder->failure, sizeof recorder->failure, "%s", lw_last_error());
        lw_tape_free(recorder->tape);
        recorder->tape = NULL;
    }
    return recorder->tape != NULL;
}

void lw_recorder_mark(lw_recorder *recorder, const char *source, uint64_t first_line)
{
    recorder->mark.first_line = first_line;
    recorder->mark.waiting = true;
    (void)snprintf(recorder->mark.source, sizeof recorder->mark.source, "%s", source);
}

void lw_recorder_append(lw_recorder *recorder, const lw_token *tokens, size_t count)
{
    if (!recorder->tape) {
        return;
    }
    if (recorder->mark.waiting) {
        lw_tape_mark(recorder->tape, recorder->mark.source, recorder->mark.first_line);
        recorder->mark.waiting = false;
    }
    (void)lw_recorder_check(recorder, lw_tape_append(recorder->tape, tokens, count));
}

void lw_recorder_rewind(lw_recorder *recorder, uint64_t tokens, const lw_pending_mark *mark)
{
    recorder->mark = *mark;
    if (recorder->tape) {
        (void)lw_recorder_check(recorder, lw_tape_cut(recorder->tape, tokens));
    }
}

lw_status lw_recorder_check_savable(const lw_recorder *recorder, const char *path)
{
    if (recorder->tokenizer && !recorder->tape && !recorder->came_without) {
        return LW_FAIL(LW_ERROR_IO, "cannot save to %s, which could then never recall: %s", path,
                       recorder->failure);
    }
    return LW_OK;
}

static bool pass_state(lw_archive *archive, bool *has_tape, char failure[LW_ERROR_BYTES])
{
    lw_archive_section(archive, "TAPE");
    if (lw_archive_flag(archive, has_tape, "tape") && !*has_tape) {
        lw_archive_string(archive, failure, LW_ERROR_BYTES, "tape");
    }
    return lw_archive_ok(archive);
}

static void blame_tape(lw_archive *archive, const lw_recorder *recorder)
{
    lw_archive_check(archive, LW_FAIL(LW_ERROR_IO, "cannot %s %s: %s",
                                      lw_archive_is_loading(archive) ? "load" : "save to",
                                      lw_archive_path(archive), recorder->failure));
}

void lw_recorder_save(lw_archive *archive, lw_recorder *recorder)
{
    bool has_tape = recorder->tape != NULL;
    if (pass_state(archive, &has_tape, recorder->failure) && has_tape &&
        !lw_recorder_check(recorder, lw_tape_save(archive, recorder->tape))) {
        blame_tape(archive, recorder);
    }
}

void lw_recorder_load(lw_archive *archive, lw_recorder *recorder, uint64_t tokens, size_t vocab)
{
    bool has_tape = false;
    char failure[LW_ERROR_BYTES] = "";
    if (!pass_state(archive, &has_tape, failure)) {
        return;
    }
    if (!has_tape) {
        recorder->came_without = true;
        const char *why = *failure ? failure : "the state was saved without its tape";
        (void)lw_recorder_check(recorder, LW_FAIL(LW_ERROR_IO, "%s", why));
    } else if (!recorder->tape ||
               !lw_recorder_check(recorder, lw_tape_load(archive, recorder->tape, tokens, vocab))) {
        blame_tape(archive, recorder);
    }
}

lw_recall_info lw_recorder_report(const lw_recorder *recorder)
{
    lw_recall_info info = {.size = sizeof info, .message = recorder->failure};
    if (!recorder->tape) {
        info.state = recorder->tokenizer ? LW_RECALL_FAILED : LW_RECALL_OFF;
        return info;
    }
    uint64_t start = lw_tape_start(recorder->tape);
    info.state = start > 0 ? LW_RECALL_FULL : LW_RECALL_ON;
    info.message = start > 0 ? "the tape is at its limit, so the oldest text can no longer be recalled" : "";
    info.tape_tokens = lw_tape_end(recorder->tape) - start;
    info.tape_bytes = lw_tape_file_bytes(recorder->tape);
    return info;
}
