/* The GPU back end against the CPU's, on the plain kernels: the same calls go to both. */
#include <math.h>
#include <stdlib.h>

#include "model/likeness.h"
#include "random_model.h"
#include "rig.h"

enum {
    BLAS_ROWS = 45, /* enough for cuBLAS, where there is that */
    CPU = 0,
    DEVICE = 1,
    SIDES = 2
};

static const lw_type all_types[] = {LW_F32,  LW_F16,    LW_BF16,   LW_Q8_0,   LW_Q4_0, LW_Q4_1,
                                    LW_Q5_0, LW_Q5_1,   LW_Q4_K,   LW_Q5_K,   LW_Q6_K, LW_Q2_K,
                                    LW_Q3_K, LW_IQ4_NL, LW_IQ4_XS, LW_WIDE_IQ};

static lw_model *models[SIDES];

/* Nothing is a multiple of 32. */
static random_recipe odd_recipe(lw_type type)
{
    random_recipe recipe = {.type = type, .value_type = type};
    recipe.config = (lw_config){.layers = 1,
                                .hidden = 70,
                                .feed_forward = rig_small ? 40 : 1350,
                                .heads = 6,
                                .kv_heads = 2,
                                .head_size = 10,
                                .vocab = 75,
                                .norm_epsilon = 1e-5F,
                                .embedding_scale = 1.5F};
    recipe.config.extras =
        LW_QKV_BIASES | LW_OUTPUT_BIAS | LW_FEED_FORWARD_BIASES | LW_HEAD_NORMS | LW_POST_NORMS;
    return recipe;
}

static void open_both(const random_recipe *recipe)
{
    MUST(random_model_create(&models[CPU], recipe, "cpu"));
    MUST(random_model_create(&models[DEVICE], recipe, rig_device));
}

static void close_both(void)
{
    random_model_free(models[CPU]);
    random_model_free(models[DEVICE]);
}

static size_t length_of(lw_buffer buffer)
{
    return lw_buffer_length(&models[CPU]->config, &models[CPU]->shard, buffer);
}

static size_t rows_to_watch(lw_buffer buffer, size_t rows)
{
    return lw_min(rows + 2, buffer == LW_LOGITS ? LW_LOGIT_ROWS : LW_STEP_ROWS);
}

/* The rows that follow are guards. */
static void scramble(size_t rows)
{
    for (lw_buffer buffer = 0; buffer < LW_BUFFERS; buffer++) {
        for (size_t row = 0; row < rows_to_watch(buffer, rows); row++) {
            float *values = rig_normal(length_of(buffer) + LW_PANEL, 1);
            memset(values + length_of(buffer), 0, LW_PANEL * sizeof(float));
            for (size_t side = 0; side < SIDES; side++) {
                models[side]->backend->ops->set_row(models[side]->backend, buffer, row, values);
            }
        }
    }
}

/* With their padding and guards. `spoiled` is a set of buffers that may differ. */
static void compare_buffers(const char *what, size_t rows, unsigned spoiled, double tolerance)
{
    for (lw_buffer buffer = 0; buffer < LW_BUFFERS; buffer++) {
        size_t length = lw_round_up(length_of(buffer), LW_PANEL);
        float *got = rig_alloc(SIDES * length, sizeof(float));
        for (size_t row = 0; row < rows_to_watch(buffer, rows) && !(spoiled >> buffer & 1); row++) {
            for (size_t side = 0; side < SIDES; side++) {
                models[side]->backend->ops->get_row(got + side * length, models[side]->backend, buffer, row);
            }
            double error = rig_error(got + length, got, length);
            EXPECT(error <= (row < rows ? tolerance : 0),
                   "%s of %s, %zu rows: row %zu of buffer %d is off by %g", what,
                   lw_traits(models[CPU]->weights.embedding.type).name, rows, row, (int)buffer, error);
        }
    }
}

/* cuBLAS gets bf16, and no quantised input. */
static double tolerance_for(size_t rows, double usual)
{
    return rows >= BLAS_ROWS && strncmp(rig_device, "cuda", 4) == 0 ? 0.03 : usual;
}

static void project_alone(const lw_model *model, size_t rows)
{
    const lw_matrix *w = model->weights.layers[0].of;
    const lw_backend_ops *ops = model->backend->ops;
    ops->project(model->backend, &(lw_projection){LW_RESIDUAL,
                                                  &w[LW_ROLE_ATTENTION_NORM],
                                                  1,
                                                  rows,
                                                  {{&w[LW_ROLE_QUERY], LW_QUERIES, &w[LW_ROLE_QUERY_BIAS]},
                                                   {&w[LW_ROLE_KEY], LW_KEYS, NULL},
                                                   {&w[LW_ROLE_VALUE], LW_VALUES, &w[LW_ROLE_VALUE_BIAS]}},
                                                  .cap = 0});
    ops->project(model->backend,
                 &(lw_projection){LW_GATES, NULL, 0, rows, {{&w[LW_ROLE_DOWN], LW_UPDATE, NULL}}, .cap = 2});
}

static void check_matmuls(void)
{
    static const size_t counts[] = {1, 5, 2, BLAS_ROWS};
    for (size_t i = 0; i < LW_COUNT(all_types); i++) {
        random_recipe recipe = odd_recipe(all_types[i]);
        recipe.config.feed_forward = lw_max(recipe.config.feed_forward, 290); /* more than a block */
        open_both(&recipe);
        for (size_t k = 0; k < (rig_small ? 2 : LW_COUNT(counts)); k++) {
            scramble(counts[k]);
            project_alone(models[CPU], counts[k]);
            project_alone(models[DEVICE], counts[k]);
            compare_buffers("a matmul", counts[k], 0, tolerance_for(counts[k], 2e-5));
        }
        const lw_token tokens[] = {74, 0, 33, 2, 63};
        scramble(LW_COUNT(tokens) + 1);
        for (size_t side = 0; side < SIDES; side++) {
            lw_backend *backend = models[side]->backend;
            backend->ops->embed(backend, &models[side]->weights.embedding, tokens, 1, LW_COUNT(tokens));
        }
        compare_buffers("the embedding", LW_COUNT(tokens) + 1, 0, 1e-6);
        close_both();
    }
}

static void feed_forward(const lw_model *model, size_t rows)
{
    const lw_matrix *w = model->weights.layers[0].of;
    const lw_backend_ops *ops = model->backend->ops;
    ops->project(model->backend, &(lw_projection){LW_RESIDUAL,
                                                  &w[LW_ROLE_FEED_FORWARD_NORM],
                                                  0,
                                                  rows,
                                                  {{&w[LW_ROLE_GATE], LW_GATES, &w[LW_ROLE_GATE_BIAS]},
                                                   {&w[LW_ROLE_UP], LW_UPS, &w[LW_ROLE_UP_BIAS]}},
                                                  .cap = 0});
    ops->gate(model->backend, rows);
    ops->project(model->backend,
                 &(lw_projection){LW_GATES, NULL, 0, rows, {{&w[LW_ROLE_DOWN], LW_UPDATE, NULL}}, .cap = 0});
    MUST(ops->reduce_and_add(model->backend, &w[LW_ROLE_DOWN_BIAS], NULL, rows));
    ops->project(model->backend,
                 &(lw_projection){LW_RESIDUAL,
                                  &w[LW_ROLE_ATTENTION_NORM],
                                  0,
                                  rows,
                                  {{&w[LW_ROLE_KEY], LW_KEYS, NULL}, {&w[LW_ROLE_VALUE], LW_VALUES, NULL}},
                                  .cap = 0});
}

/* A rounding difference can change a code of the next matmul's input, so quantised weights get more room. */
static void check_endings(void)
{
    static const size_t counts[] = {1, 6, BLAS_ROWS};
    for (size_t is_quantised = 0; is_quantised < 2; is_quantised++) {
        random_recipe recipe = odd_recipe(is_quantised ? LW_Q4_0 : LW_F32);
        recipe.value_type = is_quantised ? LW_Q8_0 : LW_F16;
        recipe.config.gelu = is_quantised;
        open_both(&recipe);
        for (size_t k = 0; k < (rig_small ? 2 : LW_COUNT(counts)); k++) {
            scramble(counts[k]);
            feed_forward(models[CPU], counts[k]);
            feed_forward(models[DEVICE], counts[k]);
            compare_buffers("a block", counts[k], 1 << LW_UPS | 1 << LW_UPDATE,
                            tolerance_for(counts[k], is_quantised ? 3e-3 : 2e-5));
        }
        close_both();
    }
}

static void check_rows(void)
{
    const size_t rows = 3;
    random_recipe recipe = odd_recipe(LW_F32);
    open_both(&recipe);
    scramble(rows);
    for (size_t side = 0; side < SIDES; side++) {
        const lw_matrix *w = models[side]->weights.layers[0].of;
        lw_backend *backend = models[side]->backend;
        size_t size = recipe.config.head_size;
        backend->ops->rms_norm_heads(backend, LW_QUERIES, &w[LW_ROLE_QUERY_NORM], size, rows);
        backend->ops->rms_norm_heads(backend, LW_KEYS, &w[LW_ROLE_KEY_NORM], size, rows);
        backend->ops->rms_norm_heads(backend, LW_VALUES, NULL, size, rows);
        backend->ops->blend(backend, (lw_blending){LW_KEYS, 0.5F, LW_VALUES, -2}, rows);
        backend->ops->gate(backend, rows);
        backend->ops->copy_row(backend, LW_ATTENDED, 0, LW_QUERIES, 2);
        MUST(backend->ops->reduce_and_add(backend, NULL, NULL, rows));
        MUST(backend->ops->reduce_and_add(backend, &w[LW_ROLE_OUTPUT_BIAS], &w[LW_ROLE_OUTPUT_NORM], rows));
    }
    compare_buffers("work on rows", rows, 1 << LW_UPDATE, 1e-5);
    close_both();
}

static void expect_greatest(const lw_shortlist *list, const float *listed, const float *all,
                            size_t candidates)
{
    for (size_t i = 0; i < list->count; i++) {
        lw_token token = list->tokens[i];
        size_t ahead = 0;
        for (size_t other = 0; other < candidates; other++) {
            ahead += all[other] > all[token] || (all[other] == all[token] && other < (size_t)token);
        }
        EXPECT(ahead == i && listed[token] == all[token], "place %zu has token %d, which %zu precede", i,
               token, ahead);
    }
}

/* The cap makes ties, and the last work group has fewer logits than are wanted. */
static void check_shortlist(void)
{
    const size_t wanted[] = {LW_MOST_SHORTLIST, 1, 7, 3};
    random_recipe recipe = odd_recipe(LW_Q8_0);
    recipe.config.vocab = rig_small ? 2100 : 8250;
    recipe.config.hidden = 32;
    open_both(&recipe);
    scramble(LW_COUNT(wanted));
    lw_backend *backend = models[DEVICE]->backend;
    float *poison = rig_alloc(LW_PANEL, sizeof(float));
    poison[3] = INFINITY;
    backend->ops->set_row(backend, LW_UPDATE, 3, poison);
    float *listed = rig_alloc(recipe.config.vocab, sizeof(float));
    float *all = rig_alloc(recipe.config.vocab, sizeof(float));
    for (size_t capped = 0; capped < 2; capped++) {
        lw_projection head = {LW_UPDATE,
                              NULL,
                              0,
                              LW_COUNT(wanted),
                              {{&models[DEVICE]->weights.head, LW_LOGITS, NULL}},
                              capped ? 0.2F : 0,
                              recipe.config.vocab - 40};
        backend->ops->shortlist(backend, &head, wanted);
        for (size_t row = 0; row < LW_COUNT(wanted); row++) {
            lw_shortlist list;
            bool is_finite = backend->ops->get_shortlist(listed, &list, backend, row);
            EXPECT(is_finite == (row != 3) && backend->ops->get_logits(all, backend, row, NULL) == is_finite,
                   "row %zu was taken for %s", row, is_finite ? "finite" : "broken");
            EXPECT(list.count == wanted[row], "%zu were listed, not %zu", list.count, wanted[row]);
            if (is_finite) {
                expect_greatest(&list, listed, all, head.candidates);
            }
        }
    }
    close_both();
}

static void keep_scores(void *user, size_t index, const float *scores)
{
    size_t count = models[CPU]->candidates;
    memcpy((float *)user + index * count, scores, count * sizeof *scores);
}

static void check_likeness(void)
{
    const lw_token tokens[] = {3, 74, 40};
    random_recipe recipe = odd_recipe(LW_Q8_0);
    open_both(&recipe);
    size_t count = LW_COUNT(tokens) * recipe.config.vocab;
    float *scores[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        scores[side] = rig_alloc(count, sizeof(float));
        MUST(lw_model_compare_tokens(models[side], tokens, LW_COUNT(tokens), keep_scores, scores[side]));
    }
    float own = scores[CPU][tokens[0]];
    for (size_t i = 0; i < count; i++) {
        EXPECT(fabsf(scores[DEVICE][i] - scores[CPU][i]) < 0.02F * own, "score %zu is %g, not %g", i,
               scores[DEVICE][i], scores[CPU][i]);
    }
    close_both();
}

static void check_guide(void)
{
    const size_t rows = rig_small ? 4 : 41;
    random_recipe recipe = odd_recipe(LW_F32);
    open_both(&recipe);
    lw_token *tokens = rig_alloc(rows, sizeof(lw_token));
    lw_guide *guides[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        MUST(lw_guide_create(&guides[side], recipe.config.hidden, recipe.config.vocab));
        MUST(models[side]->backend->ops->reserve_guide(models[side]->backend));
    }
    for (size_t block = 0; block < 2; block++) {
        scramble(rows);
        for (size_t i = 0; i < rows; i++) {
            tokens[i] = (lw_token)rig_below(recipe.config.vocab);
        }
        for (size_t side = 0; side < SIDES; side++) {
            lw_backend *backend = models[side]->backend;
            EXPECT(backend->ops->steer(backend, guides[side], tokens, 0, 0, rows), "steering failed");
            EXPECT(backend->ops->learn(backend, guides[side]), "learning failed");
        }
        /* The CPU has the head's transpose and the surprises in 8 bits. */
        compare_buffers("steering", rows, ~(1U << LW_RESIDUAL), 0.02);
        double of_weights =
            rig_error(guides[DEVICE]->weights, guides[CPU]->weights, guides[CPU]->width * guides[CPU]->width);
        double of_biases = rig_error(guides[DEVICE]->biases, guides[CPU]->biases, recipe.config.vocab);
        EXPECT(of_weights < 0.04 && of_biases < 0.01, "the guide is off by %g and %g", of_weights, of_biases);
    }
    lw_guide_free(guides[CPU]);
    lw_guide_free(guides[DEVICE]);
    close_both();
}

/* Two sequences share each step. Returns the error of the logits. */
static double step_both(lw_state *states[SIDES][2], size_t first_count)
{
    size_t vocab = models[CPU]->config.vocab;
    lw_token tokens[LW_STEP_ROWS];
    for (size_t i = 0; i < LW_STEP_ROWS; i++) {
        tokens[i] = (lw_token)rig_below(vocab);
    }
    float *logits = rig_alloc(vocab * SIDES * 2, sizeof(float));
    for (size_t side = 0; side < SIDES; side++) {
        float *own = logits + side * 2 * vocab;
        lw_step_part parts[] = {{states[side][0], tokens, first_count, 1, .logits = own},
                                {states[side][1], tokens + first_count, 1, 1, .logits = own + vocab}};
        MUST(lw_model_step(models[side], parts, LW_COUNT(parts)));
    }
    return rig_error(logits + 2 * vocab, logits, 2 * vocab);
}

/* Whole steps of a model like Gemma, until its cells are in use but have not merged: a merge may go either
 * way. */
static void check_steps(void)
{
    static const size_t counts[] = {3, 1, 1, 1, 1, 121, 127, 1, 1, 9, 1, 1};
    random_recipe recipe = odd_recipe(LW_F32);
    recipe.config.layers = 3;
    recipe.config.feed_forward = 40;
    recipe.config.layer_kinds[1] = LW_LAYER_SLIDING;
    recipe.config.unrotated[2] = true;
    recipe.config.sliding_window = 50;
    recipe.config.score_cap = 5;
    recipe.config.logit_cap = 3;
    open_both(&recipe);
    lw_state *states[SIDES][2];
    for (size_t i = 0; i < (size_t)SIDES * 2; i++) {
        lw_wave_shape sizes = {.sinks = 4, .window = 40, .cells = 300, .horizon = 400};
        MUST(random_model_state(&states[i / 2][i % 2], models[i / 2], &sizes));
    }
    for (size_t i = 0; i < (rig_small ? 2 : LW_COUNT(counts)); i++) {
        double error = step_both(states, counts[i]);
        EXPECT(error < 3e-3, "the logits of step %zu are off by %g", i, error);
    }
    for (size_t i = 0; i < (size_t)SIDES * 2; i++) {
        models[i / 2]->backend->ops->free_state(states[i / 2][i % 2]);
    }
    close_both();
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {{"matmuls", check_matmuls},   {"endings", check_endings},
                                       {"rows", check_rows},         {"shortlist", check_shortlist},
                                       {"likeness", check_likeness}, {"guide", check_guide},
                                       {"steps", check_steps}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
