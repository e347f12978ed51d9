#include "base/error.h"
#include "operators/checks.h"
#include "operators/team.h"

enum {
    PIECE = 1024, /* items of a row that are done at once */
    CYCLES_PER_ITEM = 3
};

typedef struct glu_job {
    const lw_glu *call;
    const lw_glu_gradients *gradients; /* NULL in the forward pass */
    lw_team team;
    size_t size;
    size_t pieces; /* in a row */
} glu_job;

static lw_row piece_of(const glu_job *j, const lw_view *view, size_t piece)
{
    return lw_row_from(lw_view_row(view, piece / j->pieces), piece % j->pieces * PIECE);
}

static void load_piece(float *out, lw_row row, size_t length)
{
    lw_row_load(out, row, 1, length);
    memset(out + length, 0, (lw_round_up(length, LW_PANEL) - length) * sizeof(float));
}

static void do_pieces(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const glu_job *j = context;
    float gate[PIECE];
    float up[PIECE];
    float given[PIECE];
    for (size_t piece = begin; piece < end; piece++) {
        size_t length = lw_min(PIECE, j->size - piece % j->pieces * PIECE);
        size_t padded = lw_round_up(length, LW_PANEL);
        load_piece(gate, piece_of(j, j->call->gate, piece), length);
        load_piece(up, piece_of(j, j->call->up, piece), length);
        if (j->gradients) {
            load_piece(given, piece_of(j, j->gradients->out, piece), length);
            j->team.kernels.gate_back(gate, up, given, padded, j->call->activation);
            lw_row_store(piece_of(j, j->gradients->gate, piece), gate, 1, length);
            lw_row_store(piece_of(j, j->gradients->up, piece), up, 1, length);
        } else {
            j->team.kernels.gate(gate, up, padded, j->call->activation);
            lw_row_store(piece_of(j, j->call->out, piece), gate, 1, length);
        }
    }
}

static lw_status run(const lw_glu *call, const lw_glu_gradients *gradients)
{
    glu_job j = {.call = call, .gradients = gradients, .size = lw_view_size(call->gate, 1)};
    j.pieces = lw_ceil_div(j.size, PIECE);
    LW_TRY(lw_team_choose(&j.team, call->threads, CYCLES_PER_ITEM * (double)lw_view_count(call->gate, 0)));
    lw_team_run(&j.team, lw_view_count(call->gate, 1) * j.pieces, 1, do_pieces, &j);
    return LW_OK;
}

lw_status lw_glu_check(const lw_glu *call, const lw_glu_gradients *gradients)
{
    if (call->activation != LW_GATE_SILU && call->activation != LW_GATE_GELU) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "activation must be SiLU or GELU");
    }
    LW_TRY(lw_view_check(call->gate, "gate", LW_FLOATS, 0));
    LW_TRY(lw_view_check_like(call->up, "up", LW_FLOATS, call->gate));
    if (!gradients) {
        return lw_view_check_like(call->out, "out", LW_FLOATS, call->gate);
    }
    LW_TRY(lw_view_check_like(gradients->gate, "gate's gradient", LW_FLOATS, call->gate));
    LW_TRY(lw_view_check_like(gradients->up, "up's gradient", LW_FLOATS, call->gate));
    return lw_view_check_like(gradients->out, "out's gradient", LW_FLOATS, call->gate);
}

lw_status lw_glu_forward(const lw_glu *call)
{
    LW_TRY(lw_glu_check(call, NULL));
    return run(call, NULL);
}

lw_status lw_glu_backward(const lw_glu_gradients *gradients, const lw_glu *call)
{
    LW_TRY(lw_glu_check(call, gradients));
    return run(call, gradients);
}
