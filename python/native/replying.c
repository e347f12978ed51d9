/* A reply, a token at a time. lw_stream_generate() cannot pause between tokens, as an iterator must. */
#include "engine.h"
#include "host.h"
#include "stream/sampler.h"
#include "text/tokenizer.h"

lw_status lw_python_reply_begin(lw_python_session *session, const lw_generate_options *options)
{
    const lw_model *model = session->session.model;
    lw_sampling sampling;
    LW_TRY(lw_sampling_read(&sampling, options->sampling, cli_model_info(model).vocab_size));
    lw_stops_free(&session->stops);
    session->stops = (lw_stops){.strings = options->stop, .count = options->stop_count};
    LW_TRY(lw_stops_check(&session->stops));

    lw_decoder_free(session->decoder);
    LW_TRY(lw_decoder_create(&session->decoder, lw_model_tokenizer(model)));
    if (lw_python_is_raw(session)) {
        lw_decoder_continue(session->decoder);
    }
    return LW_OK;
}

/* Gives -1 if the reply is over, and then says why. */
static lw_status choose(lw_token *token, lw_finish *finish, uint64_t made, const lw_python_session *session,
                        const lw_generate_options *options)
{
    *token = -1;
    *finish = LW_FINISH_LENGTH;
    if (made < options->max_tokens) {
        LW_TRY(lw_stream_sample(token, lw_python_stream(session), options->sampling));
        if (lw_tokenizer_is_end(lw_model_tokenizer(session->session.model), *token)) {
            *token = -1;
            *finish = LW_FINISH_END;
        }
    }
    return LW_OK;
}

static lw_status step(lw_python_piece *piece, lw_python_session *session, const lw_generate_options *options)
{
    cli_conversation *conversation = &session->session.conversation;
    lw_token token = -1;
    lw_finish finish = LW_FINISH_END;
    LW_TRY(choose(&token, &finish, piece->made, session, options));

    const char *text = NULL;
    size_t length = 0;
    if (token >= 0) {
        LW_TRY(lw_stream_feed(conversation->stream, &token, 1, NULL, NULL));
        LW_TRY(lw_decoder_push(&text, &length, session->decoder, token));
    } else {
        lw_decoder_finish(&text, &length, session->decoder);
    }
    lw_stops *stops = &session->stops;
    LW_TRY(lw_stops_push(stops, text, length, token < 0));
    *piece = (lw_python_piece){.made = piece->made + 1,
                               .is_new = true,
                               .is_last = token < 0 || stops->found,
                               .finish = stops->found ? LW_FINISH_STOP : finish,
                               .token = token,
                               .text = stops->text,
                               .length = stops->released};
    cli_conversation_hear(conversation, token, piece->text, piece->length);
    cli_conversation_warn(conversation);
    return LW_OK;
}

lw_status lw_python_reply_step(void *listener, lw_python_piece *piece, lw_python_session *session,
                               const lw_generate_options *options)
{
    return LW_HOSTED(listener, step(piece, session, options));
}
