/* Text to tokens and back. */
#ifndef LONGWAVE_TEXT_H
#define LONGWAVE_TEXT_H

#include <longwave/observer.h>

/* A model's vocabulary and chat template. Immutable, and may be shared between threads. */
typedef struct lw_tokenizer lw_tokenizer;

/* Loads only the tokenizer of a model folder or GGUF file. A loaded model has one: lw_model_tokenizer(). */
LW_API lw_status lw_tokenizer_load(lw_tokenizer **out, const char *path);
LW_API void lw_tokenizer_free(lw_tokenizer *tokenizer);

/* Ids run from 0 to this count - 1. A model may have more output rows than that. */
LW_API size_t lw_tokenizer_size(const lw_tokenizer *tokenizer);

/* The token that this model expects before raw text, or -1 if it expects none. */
LW_API lw_token lw_tokenizer_bos(const lw_tokenizer *tokenizer);

/* Whether the token ends a reply. */
LW_API bool lw_tokenizer_is_end(const lw_tokenizer *tokenizer, lw_token token);

typedef enum lw_span_kind {
    LW_SPAN_TEXT =
        0, /* someone's words: what looks like a special token, or marks a call or reasoning, stays text */
    LW_SPAN_TEMPLATE = 1 /* trusted markup: special tokens are matched */
} lw_span_kind;

/* Turns text into tokens as it arrives, in fixed memory. The tokens do not depend on how the text is cut into
 * writes, even inside a character. Bytes that are not UTF-8 are read as U+FFFD. No BOS is added. Adjacent
 * spans are split as one text; a special token counts only if all of it is in template spans. SentencePiece
 * models put a dummy space before a text. */
typedef struct lw_encoder lw_encoder;

/* Receives tokens in order. A status other than LW_OK ends the encoder's call, which returns it. */
typedef lw_status (*lw_tokens_fn)(void *user, const lw_token *tokens, size_t count);

/* The tokenizer must outlive the encoder. */
LW_API lw_status lw_encoder_create(lw_encoder **out, const lw_tokenizer *tokenizer, lw_tokens_fn on_tokens,
                                   void *user);
LW_API void lw_encoder_free(lw_encoder *encoder);

/* Holds back the end of the text for as long as more text could change its tokens. After a failure, what was
 * held back is dropped. */
LW_API lw_status lw_encoder_write(lw_encoder *encoder, const char *text, size_t length, lw_span_kind kind);

/* Delivers what is held back, at the price of a cut between tokens here. What follows goes on with the same
 * text, so it gets no dummy space. Call this on a new encoder to go on with a text that another one began. */
LW_API lw_status lw_encoder_flush(lw_encoder *encoder);

/* Ends the text and delivers the rest. The encoder can then start another. */
LW_API lw_status lw_encoder_finish(lw_encoder *encoder);

/* Turns tokens into text, one at a time. Every piece is valid UTF-8: an unfinished character is held back,
 * and bytes that form none become U+FFFD. Special tokens yield no text, and neither does the dummy space
 * that a text starts with. To go on from earlier text, push its last token first, and ignore that piece. */
typedef struct lw_decoder lw_decoder;

/* The tokenizer must outlive the decoder. */
LW_API lw_status lw_decoder_create(lw_decoder **out, const lw_tokenizer *tokenizer);
LW_API void lw_decoder_free(lw_decoder *decoder);

/* The piece may be empty, and is valid until the decoder's next call. */
LW_API lw_status lw_decoder_push(const char **text, size_t *length, lw_decoder *decoder, lw_token token);

/* Yields U+FFFD if a character was left unfinished. The decoder can then start another text. */
LW_API void lw_decoder_finish(const char **text, size_t *length, lw_decoder *decoder);

/* A text file or a pipe, for a conversation to read in fixed memory. Its line ends become LF. */
typedef struct lw_text_file lw_text_file;

/* "-" is standard input. Without a byte-order mark the text is in `encoding`, as iconv names it, or in UTF-8
 * if that is NULL. Bytes that do not decode give LW_ERROR_FORMAT, unless "//IGNORE" follows the name; in the
 * first 256 MiB of a regular file they are found at once. `observer` may be NULL. */
LW_API lw_status lw_text_file_open(lw_text_file **out, const char *path, const char *encoding,
                                   const lw_observer *observer);
LW_API void lw_text_file_free(lw_text_file *file);

#endif
