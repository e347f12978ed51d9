/* Models and conversations for Python: those of the program, so that both make the same tokens and files.
 *
 * A function that takes a listener is hosted; see host.h. `words` are options as the program takes them. They
 * end with NULL, and must outlive what is made from them. Python checks that no handle is NULL, freed, or
 * used by two threads at once. */
#ifndef LW_PYTHON_ENGINE_H
#define LW_PYTHON_ENGINE_H

#include "session.h"
#include "stream/generator.h"

typedef struct lw_python_model {
    lw_model *model;
    char *name; /* as a state file records them */
    char *revision;
} lw_python_model;

LW_API lw_status lw_python_model_load(void *listener, lw_python_model **out, char *const *words);
LW_API void lw_python_model_free(lw_python_model *model);
LW_API const lw_model *lw_python_model_get(const lw_python_model *model);

/* Free the tokens with lw_python_tokens_free(), whether or not this succeeds. */
LW_API lw_status lw_python_encode(void *listener, lw_token **out, size_t *count,
                                  const lw_tokenizer *tokenizer, const char *text, size_t length,
                                  lw_span_kind kind);
LW_API void lw_python_tokens_free(lw_token *tokens);

typedef struct lw_python_session {
    cli_settings given;
    cli_session session;
    lw_generator generator; /* of the latest reply */
} lw_python_session;

/* The seed serves unless a state file has one. */
LW_API lw_status lw_python_open(void *listener, lw_python_session **out, const lw_python_model *model,
                                char *const *words, uint64_t seed);
LW_API void lw_python_close(lw_python_session *session);
LW_API lw_stream *lw_python_stream(const lw_python_session *session);
LW_API const lw_model *lw_python_session_model(const lw_python_session *session);
LW_API bool lw_python_is_raw(const lw_python_session *session);
LW_API lw_status lw_python_save(void *listener, lw_python_session *session, const char *path, uint64_t flags);

typedef struct lw_python_snapshot lw_python_snapshot;

LW_API lw_status lw_python_snapshot_take(void *listener, lw_python_session *session,
                                         lw_python_snapshot **out);
LW_API lw_status lw_python_snapshot_restore(lw_python_session *session, const lw_python_snapshot *snapshot);
LW_API void lw_python_snapshot_free(lw_python_snapshot *snapshot);

/* For raw text. Here and below, an encoding may be NULL. */
LW_API lw_status lw_python_read_text(void *listener, lw_python_session *session, const char *text,
                                     size_t length, lw_span_kind kind);
LW_API lw_status lw_python_read_file(void *listener, lw_python_session *session, const char *path,
                                     const char *encoding);
LW_API lw_status lw_python_read_tokens(void *listener, lw_python_session *session, const lw_token *tokens,
                                       size_t count);
LW_API lw_status lw_python_recall(void *listener, lw_python_session *session, const char *question,
                                  size_t length);

/* For a chat: adds a file, unless `path` is NULL, and then text to the user's message, which stays open
 * unless `asks` is set. */
LW_API lw_status lw_python_write_message(void *listener, lw_python_session *session, const char *path,
                                         const char *encoding, const char *text, size_t length, bool asks);

/* What a step of a reply gave. Python clears `is_new` once it has taken the rest. */
typedef struct lw_python_piece {
    bool is_new;
    bool is_last;
    lw_finish finish;
    lw_token token;   /* or -1 */
    const char *text; /* valid until the session's next step */
    size_t length;
} lw_python_piece;

/* Checks the options, and leaves the stream as it is. They must last as long as steps are taken. */
LW_API lw_status lw_python_reply_begin(lw_python_session *session, const lw_generate_options *options);
LW_API lw_status lw_python_reply_step(void *listener, lw_python_piece *piece, lw_python_session *session);

/* As lw_stream_logits(), but all are right even while a reply is under way. */
LW_API lw_status lw_python_logits(const float **out, lw_python_session *session);

/* For the files that share this header. Free the settings whether or not this succeeds. */
lw_status lw_python_parse(cli_settings *out, char *const *words);

#endif
