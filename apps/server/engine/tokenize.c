/* The answer of a request that only turns text into tokens, or back. */
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "formats/json_text.h"
#include "server/engine/job.h"
#include "tokenizer/tokenizer.h"

enum {
    ID_BYTES = 64 /* that a token takes in JSON, and in its text */
};

static lw_status add_ids(void *user, const lw_token *tokens, size_t count)
{
    server_job *job = user;
    LW_TRY(lw_meter_take(&job->meter, count * ID_BYTES));
    for (size_t i = 0; i < count; i++) {
        job->state = lw_json_append(job->state, json_integer(tokens[i]));
    }
    return job->state ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the tokens");
}

/* Special tokens have their names, so that this undoes the other. */
static lw_status spell(server_job *job, const lw_tokenizer *tokenizer, const lw_chat_part *part)
{
    lw_decoder *decoder = NULL;
    lw_status status = lw_decoder_create(&decoder, tokenizer);
    for (size_t i = 0; i <= part->length && status == LW_OK; i++) {
        lw_string piece = {"", 0};
        if (i == part->length) {
            lw_decoder_finish(&piece.text, &piece.length, decoder);
        } else if (lw_vocabulary_is(&tokenizer->vocabulary, part->tokens[i], LW_TOKEN_SPECIAL)) {
            piece = lw_vocabulary_bytes(&tokenizer->vocabulary, part->tokens[i]);
        } else {
            status = lw_decoder_push(&piece.text, &piece.length, decoder, part->tokens[i]);
        }
        status = status == LW_OK ? lw_meter_take(&job->meter, 4 * piece.length) : status;
        status = status == LW_OK ? server_text_add(&job->reply, piece) : status;
    }
    lw_decoder_free(decoder);
    LW_TRY(status);
    job->state = json_stringn(job->reply.text, job->reply.length);
    return job->state ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the text");
}

lw_status server_job_tokenize(server_job *job)
{
    const lw_tokenizer *tokenizer = job->engine->chat.format.tokenizer;
    const lw_chat_part *part = job->request.parts;
    if (part->kind == LW_PART_TOKENS) {
        return spell(job, tokenizer, part);
    }
    job->state = json_array();
    LW_TRY(add_ids(job, &tokenizer->bos, job->request.adds_bos && tokenizer->bos != LW_NO_TOKEN));
    return lw_encode_whole(tokenizer, part->text, part->length, LW_SPAN_TEMPLATE, add_ids, job);
}
