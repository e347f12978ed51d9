#ifndef LW_STREAM_STREAM_H
#define LW_STREAM_STREAM_H

#include <longwave/state.h>

#include "stream/budget.h"
#include "stream/draft/draft.h"
#include "stream/recall/passages.h"
#include "stream/recall/recorder.h"
#include "stream/sampling/sampler.h"

/* The snapshots that a stream can still go back to. A snapshot may be freed on any thread, before or after
 * its stream, so the calls on these are all safe beside each other. Both structs start as zeros. */
typedef struct lw_bookmarks {
    struct lw_bookmark *first;
} lw_bookmarks;

typedef struct lw_bookmark {
    lw_bookmarks *owner; /* NULL once it has been dropped */
    struct lw_bookmark *next;
    uint64_t position;
} lw_bookmark;

/* The bookmark must have no owner. */
void lw_bookmarks_add(lw_bookmarks *bookmarks, lw_bookmark *bookmark, uint64_t position);

/* Drops those at `position` and after it. */
void lw_bookmarks_drop_from(lw_bookmarks *bookmarks, uint64_t position);

struct lw_stream {
    const lw_model *model;
    lw_budget budget;
    lw_state *state;
    uint64_t tokens;  /* as the caller and the tape count them */
    uint64_t skimmed; /* of those, the ones that only the tape has */
    uint64_t shown;   /* tokens that the model has read besides: passages, and their frames */
    bool is_showing;  /* what is being fed is such */
    bool poisoned;    /* a step failed half-way */

    lw_pages memory; /* of the logits, the residual and the history */
    float *logits;
    bool has_logits;
    size_t shortlist; /* for the next step; see lw_step_part. Only a reply under way sets it */
    float *residual;
    size_t shortlisted;    /* if not 0, only this many of the greatest logits are right */
    lw_shortlist listed;   /* of these logits */
    lw_reply_draft *draft; /* or NULL */
    uint64_t foreseen;     /* tokens that needed no step, since the stream was made */
    lw_history history;
    uint64_t seed;
    lw_sampler sampler;

    lw_guide *guide;  /* or NULL */
    bool is_untaught; /* see lw_stream_teach() */

    lw_recorder recorder;
    lw_passages *passages; /* of the latest question; NULL without recall */
    lw_bookmarks bookmarks;

    size_t fed; /* in the call that is running; see feed.c */
};

struct lw_snapshot {
    lw_stream *copy; /* it cannot run */
    lw_bookmark bookmark;
};

/* The position in the model's state. */
static inline uint64_t lw_stream_seen(const lw_stream *stream)
{
    return stream->tokens - stream->skimmed + stream->shown;
}

/* An empty stream that can be copied to and from, but cannot run. It does not take the model's lock. */
lw_status lw_stream_allocate(lw_stream **out, const lw_model *model, const lw_budget *budget);

/* Gives it what it needs to run: working space, and a tape if it has recall slots. */
lw_status lw_stream_equip(lw_stream *stream, const lw_recall_options *recall);

/* Gives a stream that has read nothing another window, cells and horizon. */
lw_status lw_stream_resize(lw_stream *stream, const lw_budget *budget);

/* For a stream that has recall. 0 is the default. */
lw_status lw_stream_set_slots(lw_stream *stream, size_t slots);

/* As lw_stream_feed(), but the tokens go only to the tape, which the stream must have. It has no logits until
 * it reads more. */
void lw_stream_skim(lw_stream *stream, const lw_token *tokens, size_t count);

/* And the reverse: the model reads them, but they are not counted, go to no tape, and teach no guide. */
lw_status lw_stream_show(lw_stream *stream, const lw_token *tokens, size_t count, lw_progress_fn on_progress,
                         void *user);

lw_status lw_stream_check_unpoisoned(const lw_stream *stream);

/* Makes all the logits right, if the last step had a shortlist. */
lw_status lw_stream_complete_logits(lw_stream *stream);

/* That, and ends any draft: before anybody looks at the stream, or copies it. */
lw_status lw_stream_settle(lw_stream *stream);

/* The most that a snapshot of the stream would take of the machine's memory now. */
uint64_t lw_stream_filled_bytes(const lw_stream *stream);

/* A snapshot that belongs to no stream. It takes over the copy, even if it fails. */
lw_status lw_snapshot_wrap(lw_snapshot **out, lw_stream *copy);

lw_status lw_snapshot_check_restorable(const lw_snapshot *snapshot, const lw_stream *stream);

/* The sections of a state file that hold what a snapshot does: a stream without its tape. Saving only reads
 * the stream. */
void lw_snapshot_write(lw_archive *archive, lw_stream *stream);

/* The first of them alone: the counts of tokens. Of the budget, it needs only the recall slots. */
void lw_snapshot_pass_position(lw_archive *archive, lw_stream *stream);

/* A stream that cannot run yet, or NULL if the archive has failed. */
lw_stream *lw_snapshot_read(lw_archive *archive, const lw_model *model, const lw_budget *budget);

/* lw_stream_get_info() and lw_stream_get_recall_info(), which cannot fail here. */
static inline lw_stream_info lw_stream_info_of(const lw_stream *stream)
{
    lw_stream_info info = LW_STREAM_INFO_INIT;
    (void)lw_stream_get_info(&info, stream);
    return info;
}

static inline lw_recall_info lw_recall_info_of(const lw_stream *stream)
{
    lw_recall_info info = LW_RECALL_INFO_INIT;
    (void)lw_stream_get_recall_info(&info, stream);
    return info;
}

#endif
