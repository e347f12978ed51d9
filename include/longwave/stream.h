/* One sequence: what a model has read, and what it says next.
 *
 * On one CPU and build, a stream's logits and state are bit-identical at any thread count, however its tokens
 * are cut into calls, and whatever shares its batch. */
#ifndef LONGWAVE_STREAM_H
#define LONGWAVE_STREAM_H

#include <longwave/common.h>
#include <longwave/model.h>
#include <longwave/schema.h>

/* Use a stream from one thread at a time. Its callbacks must not call back into it. */
typedef struct lw_stream lw_stream;

typedef enum lw_attention {
    LW_ATTENTION_WAVE = 0,  /* a window of recent tokens, and older ones folded into cells */
    LW_ATTENTION_EXACT = 1, /* every token; the only kind whose memory grows */
    LW_ATTENTION_WINDOW = 2 /* the first 4 tokens and the window; the rest is dropped */
} lw_attention;

typedef struct lw_recall_options lw_recall_options; /* see recall.h */

typedef struct lw_stream_options {
    size_t size;
    lw_attention attention;
    /* Tokens held in 16 bits, and cells for the rest. By default (0) the window is 1/32 of the trained
     * length, held between 256 and 1,024, and the two add up to 8,192, so that nothing merges before that.
     * The sum is less if the trained length has no room for it, or if the state would pass 1.5 GiB. The
     * layers share their cells, so `cells` is a mean. Kinds of attention that have no window or no cells
     * ignore the field; with no cells, the window has the whole sum. Sliding layers keep just the window that
     * they were trained with, so a model that has no others ignores both, and the horizon. */
    uint32_t window;
    uint32_t cells;
    /* The greatest age at which old tokens are shown to the model. At least window + cells + 4, and at most
     * the trained length. Default (0): the trained length, up to 8,192 or window + cells + 4 if that is more.
     */
    uint32_t horizon;
    /* Instead of window and cells: the state that loses least in this many bytes. */
    uint64_t memory;
    /* Of the random numbers that sampling draws. */
    uint64_t seed;
    /* The first this many tokens, such as a system prompt, are never folded or dropped. They come on top of
     * the window and cells, and out of `memory`. LW_ERROR_ARGUMENT if they cannot fit. */
    uint32_t pinned;
    /* Adapts the predictions to the text that is read; see lw_stream_teach(). That helps after some ten
     * thousand tokens, and slows reading. The guide is part of the state, and comes out of `memory`. */
    bool guide;
    /* NULL, the default, means no tape and no recall. Exact attention needs neither, and ignores this. */
    const lw_recall_options *recall;
} lw_stream_options;

#define LW_STREAM_OPTIONS_INIT                                                                               \
    {                                                                                                        \
        sizeof(lw_stream_options), LW_ATTENTION_WAVE, 0, 0, 0, 0, 0, 0, false, NULL                          \
    }

/* tokens = exact_tokens + folded_tokens + dropped_tokens. Recalled passages are in none of these. */
typedef struct lw_stream_info {
    size_t size;
    lw_attention attention;
    uint32_t window; /* as resolved; 0 where they do not apply */
    uint32_t cells;
    uint32_t horizon;
    uint64_t tokens;         /* read or generated so far */
    uint64_t exact_tokens;   /* held one by one; between the sinks and the window, in 8 bits */
    uint64_t folded_tokens;  /* held only in cells that have begun to merge */
    uint64_t dropped_tokens; /* not held: skimmed, or past LW_ATTENTION_WINDOW or layers that all slide */
    uint64_t state_bytes;    /* everything that the stream keeps between calls, once it is full */
    uint64_t scratch_bytes;  /* working memory that such streams add to their model's, once for all of them */
    uint32_t pinned;         /* as resolved: at least 4, or 0 for exact attention */
    uint32_t recall_slots;   /* as resolved; 0 if the stream has no recall */
    uint64_t guide_bytes;    /* of `state_bytes`; 0 if the stream has no guide */
    uint64_t skimmed_tokens; /* of the dropped: a conversation has put them on the tape, unread */
} lw_stream_info;

#define LW_STREAM_INFO_INIT                                                                                  \
    {                                                                                                        \
        sizeof(lw_stream_info), LW_ATTENTION_WAVE, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0                     \
    }

/* Reserves all the memory that the stream will keep, unless its attention is exact. On the CPU, pages become
 * resident as they fill. */
LW_API lw_status lw_stream_create(lw_stream **out, const lw_model *model, const lw_stream_options *options);
LW_API void lw_stream_free(lw_stream *stream);

LW_API lw_status lw_stream_get_info(lw_stream_info *out, const lw_stream *stream);

/* What lw_stream_get_info() would say after `tokens` tokens, without making a stream. */
LW_API lw_status lw_stream_plan(lw_stream_info *out, const lw_model *model, const lw_stream_options *options,
                                uint64_t tokens);

/* Makes the stream as good as new, its random numbers and its tape included. */
LW_API void lw_stream_reset(lw_stream *stream);

/* Reads tokens. `on_progress` may be NULL; it counts tokens, and is called at least every 128.
 *
 * A call that is cancelled, or runs out of memory for exact attention, keeps what it has read:
 * lw_stream_get_info() has the count. A stream that stopped part of the way has no logits until it reads
 * more. After LW_ERROR_NUMERIC it refuses to go on until it is reset or restored. Other failures change
 * nothing. */
LW_API lw_status lw_stream_feed(lw_stream *stream, const lw_token *tokens, size_t count,
                                lw_progress_fn on_progress, void *user);

/* Whether the guide, if there is one, learns from the tokens that are fed next, as it does in a new stream.
 * Turn that off to read the model's own words again. Snapshots and state files do not hold this switch.
 *
 * A token that lw_stream_sample() has chosen never teaches, unless it ends a reply or the stream is seeded
 * before it is fed. */
LW_API void lw_stream_teach(lw_stream *stream, bool teaches);

/* Callers make arrays of this, so it has no size and will never grow. */
typedef struct lw_feed {
    lw_stream *stream;
    const lw_token *tokens;
    size_t count;
    float *logits; /* NULL, or room for count * vocab_size: the logits after each token */
} lw_feed;

/* Feeds several streams of one model together, so that the weights are read once for all of them. A stream
 * may appear once. If one meets LW_ERROR_NUMERIC, the others are still fed to their ends, and it is left with
 * no logits. */
LW_API lw_status lw_stream_feed_batch(const lw_feed *feeds, size_t count, lw_progress_fn on_progress,
                                      void *user);

/* The vocab_size logits for the next token, or NULL if there are none. Valid until the stream changes. */
LW_API const float *lw_stream_logits(const lw_stream *stream);

/* Callers make arrays of this, so it has no size and will never grow. */
typedef struct lw_bias {
    lw_token token;
    float bias; /* is added to the token's logit: from -100, which in effect bans it, to 100 */
} lw_bias;

/* Applied in this order: the penalties and biases, temperature, top_k, top_p, min_p. None of them changes
 * what lw_stream_logits() shows. */
typedef struct lw_sampling {
    size_t size;
    float temperature; /* 0, the default, always takes the likeliest token */
    uint32_t top_k;    /* keep this many tokens; 0 keeps all */
    float top_p;       /* keep the fewest tokens whose probabilities reach this; 1 keeps all */
    float min_p;       /* keep tokens at least this share as likely as the likeliest; 0 keeps all */
    /* From -2 to 2. A token that the present reply has n > 0 times loses presence_penalty + n *
     * frequency_penalty from its logit. The reply is the tokens that were sampled and then fed, since
     * anything else was last fed. */
    float presence_penalty;
    float frequency_penalty;
    const lw_bias *biases; /* those of one token add up */
    size_t bias_count;
    /* From 0.1 to 10, and applied before the others. A token that the present reply has gets its logit
     * divided by this, or multiplied if that is negative. 1, the default, changes nothing, and nor does 0. */
    double repetition_penalty;
} lw_sampling;

#define LW_SAMPLING_INIT                                                                                     \
    {                                                                                                        \
        sizeof(lw_sampling), 0.0F, 0, 1.0F, 0.0F, 0.0F, 0.0F, NULL, 0, 1.0                                   \
    }

/* Sets those members that the model's makers have stated, in generation_config.json or a GGUF file's
 * general.sampling, and leaves the others as they are. Call it before setting any of your own. */
LW_API lw_status lw_model_get_sampling(lw_sampling *sampling, const lw_model *model);

/* Chooses the next token, without feeding it. NULL settings mean the model's own, over LW_SAMPLING_INIT. */
LW_API lw_status lw_stream_sample(lw_token *out, lw_stream *stream, const lw_sampling *sampling);

/* Restarts the random numbers, as in a stream that was made with this seed, and forgets the tokens that the
 * penalties count. lw_stream_reset() still goes back to the seed of the stream's options. */
LW_API void lw_stream_seed(lw_stream *stream, uint64_t seed);

/* Called once for each generated token, and once more with token -1 if text was still held back at the end.
 * The text is valid UTF-8, may be empty, and never holds part of a stop string. Return false to cancel.
 * Until the reply is over, only those of the stream's logits that sampling could choose are sure to be right.
 */
typedef bool (*lw_reply_fn)(void *user, lw_token token, const char *text, size_t length);

/* For max_tokens: the reply runs to its end. It is stopped if it falls into a loop, and after 131,072 tokens.
 */
#define LW_TO_THE_END UINT64_MAX

typedef struct lw_generate_options {
    size_t size;
    uint64_t max_tokens; /* default: LW_TO_THE_END. Up to any other limit, a reply may repeat itself */
    const lw_sampling *sampling; /* default (NULL): the model's own */
    const char *const *stop;     /* the reply ends before the first of these: up to 64, of 1 to 1,024 bytes */
    size_t stop_count;
    /* The reply is a text of its own, as in a chat, and so loses SentencePiece's dummy space. Default: false,
     * for a reply that goes on from the text before it. */
    bool starts_text;
    lw_reply_fn on_reply;
    void *user;

    /* The reply's text is JSON that fits it, and whole if it finishes with LW_FINISH_END. Default (NULL):
     * any. */
    const lw_schema *schema;

    /* The rest is for a conversation. What its model thinks before it answers is not in the text of
     * `on_reply`, and stop strings are not sought there. It goes to this, if that is not NULL. */
    lw_reply_fn on_reasoning;
    bool calls_once;   /* the reply has one call of a tool at most */
    bool skips_drafts; /* each token takes a step of its own. That is slower, and changes no bit; for any
                          stream */
    /* "auto", which is the default (NULL); "none"; "required"; or the name of the one tool to call. */
    const char *tool_choice;
} lw_generate_options;

#define LW_GENERATE_OPTIONS_INIT                                                                             \
    {                                                                                                        \
        sizeof(lw_generate_options), LW_TO_THE_END, NULL, NULL, 0, false, NULL, NULL, NULL, NULL, false,     \
            false, NULL                                                                                      \
    }

typedef enum lw_finish {
    LW_FINISH_END = 0,    /* the model ended its reply */
    LW_FINISH_STOP = 1,   /* a stop string came */
    LW_FINISH_LENGTH = 2, /* it has as many tokens as it may */
    LW_FINISH_CANCELLED = 3,
    LW_FINISH_LOOP = 4 /* for a thousand tokens, it only repeated itself */
} lw_finish;

/* Samples and feeds tokens until the reply is over. Every token given to `on_reply` is fed, so the stream can
 * go on from there; the token that ends a reply is neither given nor fed. A cancelled reply is LW_OK. */
LW_API lw_status lw_stream_generate(lw_finish *finish, lw_stream *stream, const lw_generate_options *options);

#endif
