/* A reply, a token at a time, as an iterator needs it. */
#include "engine.h"
#include "host.h"

lw_status lw_python_reply_begin(lw_python_session *session, const lw_generate_options *options)
{
    lw_generator_close(&session->generator);
    return lw_generator_open(&session->generator, lw_python_stream(session), options, NULL);
}

static lw_status step(lw_python_piece *out, lw_python_session *session)
{
    cli_conversation *conversation = &session->session.conversation;
    lw_generator *generator = &session->generator;
    lw_reply_piece piece;
    LW_TRY(lw_generator_next(&piece, generator));
    LW_TRY(lw_generator_feed(generator));
    *out =
        (lw_python_piece){true, generator->is_over, generator->finish, piece.token, piece.text, piece.length};
    cli_conversation_hear(conversation, piece.token, piece.text, piece.length);
    cli_conversation_warn(conversation);
    return LW_OK;
}

lw_status lw_python_reply_step(void *listener, lw_python_piece *piece, lw_python_session *session)
{
    return LW_HOSTED(listener, step(piece, session));
}

lw_status lw_python_logits(const float **out, lw_python_session *session)
{
    LW_TRY(lw_stream_complete_logits(lw_python_stream(session)));
    *out = lw_stream_logits(lw_python_stream(session));
    return LW_OK;
}
