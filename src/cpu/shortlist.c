/* The greatest logits, without reading all of the output head. The coarse head scores every token. The panels
 * of its favourites are then scored exactly, and so is every panel in which a token could still beat those.
 */
#include <assert.h>

#include "cpu/cpu.h"

/* Of an error's bound, which is itself half as large again as its true deviation, or more. */
#define DEVIATIONS 4.0F

typedef struct head_search {
    const lw_cpu *cpu;
    const lw_projection *projection;
    size_t row;
    size_t wanted;
    float *logits;
    float reach; /* a logit may be above its coarse one by this times its row's scale */
    float bar;   /* that a token must be able to reach */
    size_t favourites[LW_CPU_SHORTLIST];
} head_search;

/* The greatest of some values, in falling order. */
typedef struct ranking {
    float values[LW_CPU_SHORTLIST];
    size_t places[LW_CPU_SHORTLIST];
    size_t size;
} ranking;

static void start_ranking(ranking *r, size_t size)
{
    assert(size >= 1 && size <= LW_CPU_SHORTLIST);
    *r = (ranking){.size = size};
    for (size_t i = 0; i < size; i++) {
        r->values[i] = -INFINITY;
    }
}

static size_t tokens_in(const head_search *s, size_t panel)
{
    return lw_min(LW_PANEL, s->projection->candidates - panel * LW_PANEL);
}

static void rank_panel(ranking *r, const head_search *s, size_t panel)
{
    const float *logits = s->logits + panel * LW_PANEL;
    float least = r->values[r->size - 1];
    int any = 0;
    for (size_t i = 0; i < LW_PANEL; i++) {
        any |= logits[i] > least;
    }
    for (size_t i = 0; any && i < tokens_in(s, panel); i++) {
        size_t at = r->size;
        for (; at > 0 && logits[i] > r->values[at - 1]; at--) {
            if (at < r->size) {
                r->values[at] = r->values[at - 1];
                r->places[at] = r->places[at - 1];
            }
        }
        if (at < r->size) {
            r->values[at] = logits[i];
            r->places[at] = panel;
        }
    }
}

static bool is_favourite(const size_t *favourites, size_t count, size_t panel)
{
    for (size_t i = 0; i < count; i++) {
        if (favourites[i] == panel) {
            return true;
        }
    }
    return false;
}

static void score_exactly(const head_search *s, size_t panel)
{
    lw_cpu_project_panel(s->cpu, s->projection, s->row, panel);
}

static void score_favourites(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const head_search *s = context;
    for (size_t i = begin; i < end; i++) {
        if (!is_favourite(s->favourites, i, s->favourites[i])) {
            score_exactly(s, s->favourites[i]);
        }
    }
}

static void score_rivals(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const head_search *s = context;
    for (size_t panel = begin; panel < end; panel++) {
        const float *logits = s->logits + panel * LW_PANEL;
        const float *scales = s->cpu->setup.weights->coarse_head.row_scales + panel * LW_PANEL;
        int any = 0;
        for (size_t i = 0; i < LW_PANEL; i++) {
            any |= logits[i] + s->reach * scales[i] >= s->bar;
        }
        if (any && !is_favourite(s->favourites, s->wanted, panel)) {
            score_exactly(s, panel);
        }
    }
}

static float reach_of(const lw_cpu *cpu, size_t row)
{
    const float *input = lw_row_of(&cpu->normed, row);
    float sum = 0;
    for (size_t group = 0; group < cpu->normed.length / LW_GROUP; group++, input += LW_GROUP) {
        float scale = cpu->setup.weights->coarse_head.group_scales[group];
        sum += scale * scale * cpu->setup.kernels->dot(input, input, LW_GROUP);
    }
    return DEVIATIONS * cpu->scales[row] * sqrtf(sum / 12);
}

static void refine(head_search *s)
{
    size_t panels = lw_ceil_div(s->projection->candidates, LW_PANEL);
    ranking best;
    start_ranking(&best, s->wanted);
    for (size_t panel = 0; panel < panels; panel++) {
        rank_panel(&best, s, panel);
    }
    memcpy(s->favourites, best.places, s->wanted * sizeof(size_t));
    lw_thread_pool_run(s->cpu->setup.pool, s->wanted, 1, score_favourites, s);

    start_ranking(&best, s->wanted);
    for (size_t i = 0; i < s->wanted; i++) {
        if (!is_favourite(s->favourites, i, s->favourites[i])) {
            rank_panel(&best, s, s->favourites[i]);
        }
    }
    s->bar = best.values[s->wanted - 1];
    lw_thread_pool_run(s->cpu->setup.pool, panels, LW_ROW_GRAIN, score_rivals, s);
}

void lw_cpu_shortlist(lw_backend *backend, const lw_projection *projection, const size_t *wanted)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    lw_projection coarse = *projection;
    coarse.matmuls[0].matrix = &cpu->setup.weights->coarse_head.matrix;
    lw_cpu_project(backend, &coarse);
    for (size_t row = 0; row < projection->rows; row++) {
        refine(&(head_search){cpu, projection, row, wanted[row], lw_row_of(&cpu->buffers[LW_LOGITS], row),
                              .reach = reach_of(cpu, row)});
    }
}
