#include "stream/recall/search.h"

#include "base/error.h"
#include "stream/recall/intent.h"
#include "stream/recall/related.h"
#include "stream/recall/source.h"
#include "stream/stream.h"

enum {
    LEAST_LEAD_TOKENS = 64, /* fewer might not hold the sentence with the rare word */
    FRESH_TOKENS = 64,      /* the last ones, which would gain nothing by being read again */
    CONTEXT_TOKENS = 48     /* on either side of where the last reply began */
};

/* By how much, in nats, another intent must outweigh that of a detail before words that match are set aside.
 * It takes more if the question's only word is rare in the text, and for small talk, which gets nothing. */
static const double place_margin = 1;
static const double lone_margin = 3;
static const double talk_margin = 4;

/* The end of the previous question and the start of its reply, unless a file has come since. */
static lw_status find_context(lw_tape_range *out, lw_tape *tape)
{
    *out = (lw_tape_range){0};
    uint64_t end = lw_tape_end(tape);
    for (size_t sources = 0; sources < 2 && end > lw_tape_start(tape); sources++) {
        uint64_t reply = 0;
        uint64_t question = 0;
        lw_tape_origin origin;
        LW_TRY(lw_tape_find_mark(&reply, tape, end));
        LW_TRY(lw_tape_describe(&origin, tape, reply, 1));
        if (lw_is_reply_source(origin.source)) {
            LW_TRY(lw_tape_find_mark(&question, tape, reply));
            *out = (lw_tape_range){reply - lw_min(reply - question, CONTEXT_TOKENS),
                                   lw_min(end, reply + CONTEXT_TOKENS)};
        }
        end = lw_is_turn_source(origin.source) && out->end == 0 ? reply : 0;
    }
    return LW_OK;
}

static lw_intent choose_intent(const double weights[LW_INTENTS], lw_tape_match match)
{
    lw_intent best = LW_INTENT_DETAIL;
    double greatest = weights[best];
    for (lw_intent intent = best + 1; intent < LW_INTENTS; intent++) {
        double margin = match == LW_MATCH_LONE ? lone_margin : place_margin;
        margin = intent == LW_INTENT_TALK ? talk_margin : margin;
        double weight = weights[intent] - (match == LW_MATCH_NONE ? place_margin : margin);
        best = weight > greatest ? intent : best;
        greatest = weight > greatest ? weight : greatest;
    }
    return best;
}

/* For a question whose words have found little. */
static lw_tape_aim aim_of(lw_intent intent, lw_tape_match match)
{
    switch (intent) {
    case LW_INTENT_START:
        return LW_AIM_START;
    case LW_INTENT_END:
        return LW_AIM_END;
    case LW_INTENT_SUMMARY:
        return LW_AIM_SPREAD;
    default:
        return match == LW_MATCH_NONE ? LW_AIM_ODD : LW_AIM_WORDS;
    }
}

/* In its order, and as one with any that it overlaps. */
static void insert_passage(lw_tape_found *found, lw_tape_passage added)
{
    size_t count = 0;
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        if (p->start < added.start + added.count && added.start < p->start + p->count) {
            uint64_t end = lw_max(p->start + p->count, added.start + added.count);
            added = p->start < added.start ? *p : added;
            added.count = (size_t)(end - added.start);
        } else {
            found->passages[count++] = *p;
        }
    }
    found->count = count + 1;
    for (; count > 0 && found->passages[count - 1].start > added.start; count--) {
        found->passages[count] = found->passages[count - 1];
    }
    found->passages[count] = added;
}

/* A rare word is too good a lead to give up on the model's say, so its best passage stays beside the place.
 */
static lw_status look_up_place(lw_tape_found *found, lw_tape *tape, lw_tape_query query)
{
    bool has_lead = found->match == LW_MATCH_LONE;
    lw_tape_query lead = query;
    lead.aim = LW_AIM_WORDS;
    lead.budget = lw_max(query.budget / 3, lw_min(query.budget, LEAST_LEAD_TOKENS));
    lead.most = 1;
    LW_TRY(has_lead ? lw_tape_look_up(found, tape, &lead) : LW_OK);
    if (!has_lead || found->count == 0) {
        return lw_tape_look_up(found, tape, &query);
    }
    lw_tape_passage best = found->passages[0];
    query.budget -= best.count + (best.heading.end - best.heading.start);
    query.most = LW_TAPE_MAX_PASSAGES - 1;
    LW_TRY(lw_tape_look_up(found, tape, &query));
    insert_passage(found, best);
    return LW_OK;
}

lw_status lw_search_tape(lw_tape_aim *aim, lw_stream *stream, lw_inquiry inquiry, lw_progress_fn on_progress,
                         void *user)
{
    lw_recorder *recorder = &stream->recorder;
    size_t sinks = stream->budget.shape.sinks;
    lw_related related = {stream->model};
    lw_tape_query query = {
        .text = inquiry.question.text,
        .length = inquiry.question.length,
        .from = sinks > LW_SINKS ? sinks : 0, /* mere sinks may well start a sentence that is wanted */
        .before = stream->tokens - lw_min(stream->tokens, FRESH_TOKENS),
        .budget = stream->budget.recall_slots,
        .related = lw_related_find,
        .user = &related,
    };
    lw_tape_found found;
    if (!lw_recorder_check(recorder, find_context(&query.context, recorder->tape)) ||
        !lw_recorder_check(recorder, lw_tape_look_up(&found, recorder->tape, &query))) {
        return LW_OK;
    }

    lw_intent intent = LW_INTENT_DETAIL;
    bool asks = inquiry.asking != LW_GOES_ON;
    bool is_doubtful = asks && found.match != LW_MATCH_STRONG;
    if (is_doubtful || (asks && found.is_crowded)) {
        double weights[LW_INTENTS];
        LW_TRY(lw_weigh_intents(weights, stream->model, inquiry.question, on_progress, user));
        intent = choose_intent(weights, found.match);
    }
    if (found.match < LW_MATCH_LONE && intent == LW_INTENT_TALK) {
        found.count = 0;
    } else if (is_doubtful) {
        *aim = query.aim = aim_of(intent, found.match);
    }
    lw_status status = query.aim == LW_AIM_WORDS ? LW_OK : look_up_place(&found, recorder->tape, query);
    if (status == LW_OK) {
        status = lw_passages_fill(stream->passages, &found, recorder->tape, stream->model->tokenizer);
    }
    stream->passages->needs_whole = intent == LW_INTENT_EVERY || query.aim == LW_AIM_SPREAD;
    if (!lw_recorder_check(recorder, status)) {
        lw_passages_clear(stream->passages);
    }
    return LW_OK;
}
