/* Both sides of a step are divided by their moments. Without that, the few directions that hold most of the
 * energy would take all of it. */
#include "guide/guide.h"

#include <stdlib.h>

#define RATE 0.52F
#define STATE_DAMPING 3.0F
#define ERROR_DAMPING 0.3F
#define BIAS_RATE 0.5F
#define LEAST_EVIDENCE 1.0F
#define NEGLIGIBLE 1e-20F

/* What is left after a block of lessons. */
#define WEIGHT_DECAY 0.998F
#define BIAS_DECAY 0.995F

enum {
    MOST_AVERAGED = 1 << 20, /* lessons; with more, a block would be lost in the rounding of the moments */
    DEPTH_STEP = 256,        /* rows of a strip that stay in the first-level cache */
    ROW_GAP = LW_CACHE_LINE / sizeof(float) /* keeps a column out of one cache set */
};

static size_t array_bytes(size_t hidden, size_t vocab)
{
    size_t width = lw_round_up(hidden, LW_PANEL);
    return ((3 * width + LW_BLOCK + 1) * width + 2 * lw_round_up(vocab, LW_PANEL)) * sizeof(float);
}

size_t lw_guide_bytes(size_t hidden, size_t vocab)
{
    return sizeof(lw_guide) + array_bytes(hidden, vocab);
}

lw_status lw_guide_create(lw_guide **out, size_t hidden, size_t vocab)
{
    lw_guide *guide = *out = lw_alloc(1, sizeof *guide);
    if (!guide) {
        return LW_ERROR_MEMORY;
    }
    guide->vocab = vocab;
    guide->hidden = hidden;
    guide->width = lw_round_up(hidden, LW_PANEL);
    lw_status status = lw_pages_claim(&guide->memory, array_bytes(hidden, vocab), "the guide");
    if (status != LW_OK) {
        free(guide);
        *out = NULL;
        return status;
    }
    guide->weights = (float *)guide->memory.data;
    guide->state_moments = guide->weights + guide->width * guide->width;
    guide->error_moments = guide->state_moments + guide->width * guide->width;
    guide->biases = guide->error_moments + guide->width * guide->width;
    guide->evidence = guide->biases + lw_round_up(vocab, LW_PANEL);
    guide->states = guide->evidence + lw_round_up(vocab, LW_PANEL);
    return LW_OK;
}

void lw_guide_free(lw_guide *guide)
{
    if (guide) {
        lw_pages_free(&guide->memory);
        free(guide);
    }
}

void lw_guide_reset(lw_guide *guide)
{
    memset(guide->memory.data, 0, array_bytes(guide->hidden, guide->vocab));
    guide->lessons = 0;
    guide->has_latest = false;
    guide->learnt = 0;
}

void lw_guide_copy(lw_guide *to, const lw_guide *from)
{
    memcpy(to->memory.data, from->memory.data, array_bytes(from->hidden, from->vocab));
    memcpy(to->answers, from->answers, sizeof to->answers);
    to->lessons = from->lessons;
    to->has_latest = from->has_latest;
    to->learnt = from->learnt;
}

/* Makes a lesson of the token if it `teaches`. Returns where its own hidden state must then be written. */
static float *follow(lw_guide *guide, lw_token token, bool teaches)
{
    if (teaches && guide->has_latest) {
        guide->answers[guide->lessons++] = token;
    }
    guide->has_latest = true;
    return guide->states + guide->lessons * guide->width;
}

typedef struct matmul_job {
    const lw_kernels *kernels;
    lw_gemm whole;
} matmul_job;

static void multiply_strips(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const matmul_job *p = context;
    for (size_t column = begin * LW_PANEL; column < end * LW_PANEL; column += LW_PANEL) {
        for (size_t k = 0; k < p->whole.depth; k += DEPTH_STEP) {
            lw_gemm strip = p->whole;
            strip.c += column;
            strip.a += k * strip.a_step;
            strip.b = (const float *)strip.b + k * strip.b_step + column;
            strip.columns = LW_PANEL;
            strip.depth = lw_min(DEPTH_STEP, p->whole.depth - k);
            strip.accumulate = true;
            p->kernels->gemm(&strip);
        }
    }
}

/* C += A B, where B is of floats, row by row. */
static void add_matmul(lw_guide_crew crew, lw_gemm g)
{
    g.b_type = LW_F32;
    lw_thread_pool_run(crew.pool, g.columns / LW_PANEL, 1, multiply_strips, &(matmul_job){crew.kernels, g});
}

void lw_guide_steer(float *out, size_t stride, const lw_guide *guide, const float *states, size_t rows,
                    lw_guide_crew crew)
{
    size_t width = guide->width;
    for (size_t row = 0; row < rows; row++) {
        memcpy(out + row * stride, states + row * width, width * sizeof(float));
    }
    add_matmul(crew, (lw_gemm){out, stride, states, width, 1, guide->weights, .b_step = width, .rows = rows,
                               .columns = width, .depth = guide->hidden});
}

bool lw_guide_see(float *out, size_t stride, lw_guide *guide, const lw_guide_rows *rows, lw_guide_crew crew)
{
    if (!isfinite(crew.kernels->field.largest(rows->states, rows->count * guide->width))) {
        return false;
    }
    for (size_t row = 0; row < rows->count; row++) {
        memcpy(follow(guide, rows->tokens[row], row >= rows->untaught), rows->states + row * guide->width,
               guide->width * sizeof(float));
    }
    lw_guide_steer(out, stride, guide, rows->states, rows->count, crew);
    return true;
}

/* A symmetric matrix, with right-hand sides in further columns. */
typedef struct equations {
    float *data;
    size_t size;
    size_t sides; /* padded to whole panels */
    size_t stride;
} equations;

static float *entry(const equations *e, size_t row, size_t column)
{
    return e->data + row * e->stride + column;
}

size_t lw_guide_scratch_floats(size_t hidden)
{
    size_t width = lw_round_up(hidden, LW_PANEL);
    return width * (width + LW_BLOCK + ROW_GAP) + LW_BLOCK * width;
}

/* Cholesky's method, by panels of rows. From -[A | B], it makes the upper triangle U of U^T U = A, and U^-T
 * B. The negation lets every step add. */
static void eliminate(const equations *e, lw_guide_crew crew)
{
    for (size_t first = 0; first < e->size; first += LW_PANEL) {
        size_t length = e->size + e->sides - first;
        const float *above = entry(e, 0, first);
        add_matmul(crew, (lw_gemm){entry(e, first, first), e->stride, above, 1, e->stride, above,
                                   .b_step = e->stride, .rows = LW_PANEL, .columns = length, .depth = first});
        for (size_t i = first; i < first + LW_PANEL; i++) {
            for (size_t k = first; k < i; k++) {
                crew.kernels->blend(entry(e, i, first), 1, entry(e, k, first), *entry(e, k, i), length);
            }
            crew.kernels->scale(entry(e, i, first), -1 / sqrtf(-*entry(e, i, i)), length);
        }
    }
}

/* Then the sides become -A^-1 B. */
static void substitute(const equations *e, lw_guide_crew crew)
{
    for (size_t end = e->size; end > 0; end -= LW_PANEL) {
        size_t first = end - LW_PANEL;
        if (end < e->size) {
            add_matmul(crew, (lw_gemm){entry(e, first, e->size), e->stride, entry(e, first, end), e->stride,
                                       1, entry(e, end, e->size), .b_step = e->stride, .rows = LW_PANEL,
                                       .columns = e->sides, .depth = e->size - end});
        }
        for (size_t i = end; i-- > first;) {
            for (size_t k = i + 1; k < end; k++) {
                crew.kernels->blend(entry(e, i, e->size), 1, entry(e, k, e->size), *entry(e, i, k), e->sides);
            }
            crew.kernels->scale(entry(e, i, e->size), -1 / *entry(e, i, i), e->sides);
        }
    }
}

/* Adds the lessons' rows to their moments M, and leaves -(M + damping * mean(diag M) I)^-1 rows^T in the
 * sides. Returns that mean. If all rows so far were negligible, it and the sides are 0. */
static float whiten(const equations *e, float *moments, const float *rows, float damping,
                    const lw_guide *guide, lw_guide_crew crew)
{
    size_t width = guide->width;
    memset(e->data, 0, width * e->stride * sizeof(float));
    add_matmul(crew, (lw_gemm){e->data, e->stride, rows, 1, width, rows, .b_step = width, .rows = width,
                               .columns = width, .depth = guide->lessons});
    size_t before = lw_min(guide->learnt, MOST_AVERAGED);
    float share = 1 / (float)(before + guide->lessons);
    double trace = 0;
    for (size_t i = 0; i < width; i++) {
        crew.kernels->blend(moments + i * width, (float)before * share, entry(e, i, 0), share, width);
        trace += moments[i * width + i];
    }
    float mean = (float)(trace / (double)guide->hidden);
    if (mean < NEGLIGIBLE) {
        return 0;
    }
    for (size_t i = 0; i < width; i++) {
        crew.kernels->blend(entry(e, i, 0), 0, moments + i * width, -1, width);
        *entry(e, i, i) -= damping * mean;
        for (size_t lesson = 0; lesson < guide->lessons; lesson++) {
            *entry(e, i, width + lesson) = -rows[lesson * width + i];
        }
    }
    eliminate(e, crew);
    substitute(e, crew);
    return mean;
}

static float decay_over(const lw_guide *guide, float of_block)
{
    return powf(of_block, (float)guide->lessons / LW_BLOCK);
}

/* What fades for long enough would become a slow denormal. */
static float faded(float x, float decay)
{
    return fabsf(x) < NEGLIGIBLE ? 0 : decay * x;
}

static void learn_weights(lw_guide *guide, const float *errors, float *scratch, lw_guide_crew crew)
{
    size_t width = guide->width;
    float *steps = scratch; /* [lessons][width] */
    equations e = {scratch + LW_BLOCK * width, width, lw_round_up(guide->lessons, LW_PANEL),
                   width + LW_BLOCK + ROW_GAP};
    float factor =
        whiten(&e, guide->error_moments, errors, ERROR_DAMPING, guide, crew) * RATE / (float)guide->hidden;
    for (size_t lesson = 0; lesson < guide->lessons; lesson++) {
        for (size_t i = 0; i < width; i++) {
            steps[lesson * width + i] = factor * *entry(&e, i, width + lesson);
        }
    }
    whiten(&e, guide->state_moments, guide->states, STATE_DAMPING, guide, crew);
    crew.kernels->scale(guide->weights, decay_over(guide, WEIGHT_DECAY), width * width);
    add_matmul(crew,
               (lw_gemm){guide->weights, width, entry(&e, 0, width), e.stride, 1, steps, .b_step = width,
                         .rows = guide->hidden, .columns = width, .depth = guide->lessons});
}

/* A Newton step for each token: its surplus over what was expected, divided by the evidence. */
static void learn_biases(lw_guide *guide, const float *expected)
{
    float decay = decay_over(guide, BIAS_DECAY);
    for (size_t token = 0; token < guide->vocab; token++) {
        guide->evidence[token] = faded(guide->evidence[token], decay) + expected[token] / 2;
    }
    for (size_t lesson = 0; lesson < guide->lessons; lesson++) {
        guide->evidence[guide->answers[lesson]] += 0.5F;
    }
    for (size_t token = 0; token < guide->vocab; token++) {
        guide->biases[token] = faded(guide->biases[token], decay) -
                               BIAS_RATE * expected[token] / (guide->evidence[token] + LEAST_EVIDENCE);
    }
    for (size_t lesson = 0; lesson < guide->lessons; lesson++) {
        lw_token token = guide->answers[lesson];
        guide->biases[token] += BIAS_RATE / (guide->evidence[token] + LEAST_EVIDENCE);
    }
}

bool lw_guide_learn(lw_guide *guide, const float *errors, const float *expected, float *scratch,
                    lw_guide_crew crew)
{
    learn_weights(guide, errors, scratch, crew);
    learn_biases(guide, expected);
    memmove(guide->states, guide->states + guide->lessons * guide->width, guide->width * sizeof(float));
    guide->learnt += guide->lessons;
    guide->lessons = 0;
    return isfinite(crew.kernels->field.largest(guide->weights, (size_t)(guide->states - guide->weights)));
}
