#include "stream/draft/drafter.h"

#include <math.h>
#include <string.h>

#include "tokenizer/tokenizer.h"

enum {
    TEXT_TOKENS = 1 << 15,
    READ_TOKENS = TEXT_TOKENS / 2, /* from the tape's end; the passages may have half as many */
    HASH_BITS = 14,
    MOST_CANDIDATES = 64,
    LONGEST_MATCH = 32,
    GRADES = 8
};

/* How often a match goes on, by its grade, until the reply has shown otherwise. */
static const float usual_odds[GRADES] = {0.25F, 0.4F, 0.5F, 0.6F, 0.65F, 0.75F, 0.85F, 0.93F};

#define ODDS_RATE 0.08F
#define USUAL_COST 0.15 /* of a drafted token, in plain steps */
#define LEAST_COST 0.03
#define MOST_COST 0.5 /* so that a sure guess is always tried, and the cost measured again */
#define TIMING_RATE 0.15
#define LEAST_GAIN 1.08

struct lw_drafter {
    const lw_tokenizer *tokenizer;
    lw_token text[TEXT_TOKENS]; /* LW_NO_TOKEN stands between passages */
    size_t length;

    /* Places in the text, chained by the two tokens before them. 0 is none. */
    uint16_t latest[1 << HASH_BITS];
    uint16_t earlier[TEXT_TOKENS];

    size_t place;   /* that follows the longest match of the text's end */
    size_t matched; /* or 0 */
    float odds[GRADES];
    double step_seconds; /* or 0 */
    double cost;
};

static size_t grade_of(size_t matched)
{
    static const uint8_t least[GRADES] = {2, 3, 4, 5, 6, 8, 12, 20};
    size_t grade = GRADES - 1;
    while (matched < least[grade]) {
        grade--;
    }
    return grade;
}

static size_t chain_of(const lw_drafter *d, size_t place)
{
    uint64_t pair = (uint64_t)(uint32_t)d->text[place - 2] << 32 | (uint32_t)d->text[place - 1];
    return pair * 0x9E3779B97F4A7C15U >> (64 - HASH_BITS);
}

static void link_place(lw_drafter *d, size_t place)
{
    uint16_t *latest = &d->latest[chain_of(d, place)];
    d->earlier[place] = *latest;
    *latest = (uint16_t)place;
}

static void link_all(lw_drafter *d)
{
    memset(d->latest, 0, sizeof d->latest);
    for (size_t place = 2; place < d->length; place++) {
        link_place(d, place);
    }
}

/* Of equals, the latest counts. */
static void find_match(lw_drafter *d)
{
    d->matched = 0;
    size_t place = d->latest[chain_of(d, d->length)];
    for (size_t tries = 0; place > 0 && tries < MOST_CANDIDATES; tries++, place = d->earlier[place]) {
        size_t matched = 0;
        while (matched < lw_min(place, LONGEST_MATCH) &&
               d->text[place - 1 - matched] == d->text[d->length - 1 - matched]) {
            matched++;
        }
        if (matched > lw_max(d->matched, 1)) {
            d->matched = matched;
            d->place = place;
        }
    }
}

/* A tape that cannot be read is for others to report. */
static void take_from_tape(lw_drafter *d, lw_tape *tape, uint64_t start, size_t count)
{
    d->text[d->length++] = LW_NO_TOKEN;
    bool is_there = start >= lw_tape_start(tape) && start + count <= lw_tape_end(tape) && count > 0;
    d->length += is_there && lw_tape_read(d->text + d->length, tape, start, count) == LW_OK ? count : 0;
}

lw_drafter *lw_drafter_create(const lw_stream *stream)
{
    lw_drafter *d = lw_alloc(1, sizeof *d);
    if (!d) {
        return NULL;
    }
    d->tokenizer = stream->model->tokenizer;
    d->text[0] = d->text[1] = LW_NO_TOKEN;
    d->length = 2;
    d->cost = USUAL_COST;
    memcpy(d->odds, usual_odds, sizeof usual_odds);
    lw_tape *tape = stream->recorder.tape;
    if (tape) {
        for (size_t i = 0; stream->passages && i < stream->passages->count; i++) {
            const lw_tape_passage *passage = &stream->passages->items[i].range;
            size_t room = READ_TOKENS / 2 - lw_min(d->length, READ_TOKENS / 2);
            take_from_tape(d, tape, passage->start, lw_min(passage->count, room));
        }
        size_t count = lw_min(lw_tape_end(tape) - lw_tape_start(tape), READ_TOKENS);
        take_from_tape(d, tape, lw_tape_end(tape) - count, count);
    }
    link_all(d);
    return d;
}

void lw_drafter_add(lw_drafter *drafter, lw_token token)
{
    lw_drafter *d = drafter;
    if (d->matched > 0) {
        float *odds = &d->odds[grade_of(d->matched)];
        *odds += ODDS_RATE * ((float)(d->text[d->place] == token) - *odds);
    }
    if (d->length == TEXT_TOKENS) {
        d->length = READ_TOKENS;
        memmove(d->text, d->text + TEXT_TOKENS - d->length, d->length * sizeof *d->text);
        link_all(d);
    }
    link_place(d, d->length);
    d->text[d->length++] = token;
    find_match(d);
}

size_t lw_drafter_guess(lw_token *out, const lw_drafter *drafter, size_t most)
{
    const lw_drafter *d = drafter;
    size_t best = 0;
    double best_gain = LEAST_GAIN;
    double chance = 1;
    double expected = 1;
    for (size_t i = 0; d->matched > 0 && i < most; i++) {
        out[i] = d->place + i < d->length ? d->text[d->place + i] : out[d->place + i - d->length];
        if (out[i] == LW_NO_TOKEN || lw_tokenizer_is_end(d->tokenizer, out[i])) {
            break;
        }
        chance *= d->odds[grade_of(d->matched + i)];
        expected += chance;
        double gain = expected / (1 + d->cost * (double)(i + 1));
        best = gain > best_gain ? i + 1 : best;
        best_gain = fmax(gain, best_gain);
    }
    return best;
}

void lw_drafter_time(lw_drafter *drafter, size_t drafted, double seconds)
{
    lw_drafter *d = drafter;
    if (drafted == 0) {
        double usual = d->step_seconds > 0 ? d->step_seconds : seconds;
        d->step_seconds = usual + TIMING_RATE * (fmin(seconds, 2 * usual) - usual);
    } else if (d->step_seconds > 0) {
        double cost = (seconds / d->step_seconds - 1) / (double)drafted;
        d->cost += TIMING_RATE * (fmin(fmax(cost, LEAST_COST), MOST_COST) - d->cost);
    }
}
