/* The operators as handlers for XLA. The gradient of an array has its name with "d_" in front. */
#include "base/error.h"
#include "base/numbers.h"
#include "gpu/attention/operator.h"
#include "gpu/operators/operators.h"
#include "xla_call.h"

static lw_taylor taylor_of(const lw_xla_call *call)
{
    return (lw_taylor){.out = lw_xla_array(call, "out"),
                       .totals = lw_xla_array(call, "totals"),
                       .next_state = lw_xla_array(call, "next_state"),
                       .q = lw_xla_array(call, "q"),
                       .k = lw_xla_array(call, "k"),
                       .v = lw_xla_array(call, "v"),
                       .mask = lw_xla_array(call, "mask"),
                       .state = lw_xla_array(call, "state"),
                       .scale = (float)lw_xla_setting(call, "scale")};
}

static lw_status taylor_forward(const lw_xla_call *call)
{
    lw_taylor taylor = taylor_of(call);
    return LW_XLA_RUN(call, taylor_forward, &taylor);
}

static lw_status taylor_backward(const lw_xla_call *call)
{
    lw_taylor taylor = taylor_of(call);
    lw_taylor_gradients gradients = {.q = lw_xla_array(call, "d_q"),
                                     .k = lw_xla_array(call, "d_k"),
                                     .v = lw_xla_array(call, "d_v"),
                                     .state = lw_xla_array(call, "d_state"),
                                     .out = lw_xla_array(call, "d_out"),
                                     .next_state = lw_xla_array(call, "d_next_state")};
    return LW_XLA_RUN(call, taylor_backward, &gradients, &taylor);
}

static lw_rectify rectify_of(const lw_xla_call *call)
{
    return (lw_rectify){.out = lw_xla_array(call, "out"),
                        .x = lw_xla_array(call, "x"),
                        .gain = lw_xla_array(call, "gain"),
                        .epsilon = (float)lw_xla_setting(call, "epsilon"),
                        .offset = (float)lw_xla_setting(call, "offset"),
                        .clip = (float)lw_xla_setting(call, "clip")};
}

static lw_status rectify_forward(const lw_xla_call *call)
{
    lw_rectify rectify = rectify_of(call);
    return LW_XLA_RUN(call, rectify_forward, &rectify);
}

static lw_status rectify_backward(const lw_xla_call *call)
{
    lw_rectify rectify = rectify_of(call);
    lw_rectify_gradients gradients = {.x = lw_xla_array(call, "d_x"),
                                      .gain = lw_xla_array(call, "d_gain"),
                                      .out = lw_xla_array(call, "d_out")};
    return LW_XLA_RUN(call, rectify_backward, &gradients, &rectify);
}

static lw_glu glu_of(const lw_xla_call *call)
{
    return (lw_glu){.out = lw_xla_array(call, "out"),
                    .gate = lw_xla_array(call, "gate"),
                    .up = lw_xla_array(call, "up"),
                    .activation = (lw_gate)lw_xla_setting(call, "activation")};
}

static lw_status glu_forward(const lw_xla_call *call)
{
    lw_glu glu = glu_of(call);
    return LW_XLA_RUN(call, glu_forward, &glu);
}

static lw_status glu_backward(const lw_xla_call *call)
{
    lw_glu glu = glu_of(call);
    lw_glu_gradients gradients = {.gate = lw_xla_array(call, "d_gate"),
                                  .up = lw_xla_array(call, "d_up"),
                                  .out = lw_xla_array(call, "d_out")};
    return LW_XLA_RUN(call, glu_backward, &gradients, &glu);
}

/* JAX has no doubles by default, so they come as rows of bytes. */
static lw_view frequencies_of(const lw_xla_call *call)
{
    lw_view view = *lw_xla_array(call, "frequencies");
    if (view.item == LW_ITEM_U8) {
        view.item = LW_ITEM_F64;
        view.shape[0] /= sizeof(double);
    }
    return view;
}

static lw_status turn(const lw_xla_call *call, const char *out, const char *x, bool inverse)
{
    lw_view frequencies = frequencies_of(call);
    lw_torus_rope rope = {.out = lw_xla_array(call, out),
                          .x = lw_xla_array(call, x),
                          .positions = lw_xla_array(call, "positions"),
                          .frequencies = &frequencies,
                          .scale = (float)lw_xla_setting(call, "scale"),
                          .inverse = inverse};
    return LW_XLA_RUN(call, torus_rope_apply, &rope);
}

static lw_status rope_forward(const lw_xla_call *call)
{
    return turn(call, "out", "x", false);
}

static lw_status rope_backward(const lw_xla_call *call)
{
    return turn(call, "d_x", "d_out", true);
}

static lw_status wave(const lw_xla_call *call)
{
    const lw_view *q = lw_xla_array(call, "q");
    lw_view frequencies = frequencies_of(call);
    double on_host[LW_MAX_PAIRS]; /* where wave attention wants them, even on a GPU */
    if (lw_xla_gpu(call)) {
        size_t bytes = lw_min(frequencies.shape[0], LW_MAX_PAIRS) * (size_t)lw_item_bytes(frequencies.item);
        LW_TRY(lw_gpu_read(lw_xla_gpu(call), on_host, frequencies.data, bytes));
        frequencies.data = on_host;
    }
    lw_wave_sizes sizes = {.head_size = lw_view_size(q, 1),
                           .layers = 1,
                           .window = (size_t)lw_xla_setting(call, "window"),
                           .cells = (size_t)lw_xla_setting(call, "cells"),
                           .horizon = (size_t)lw_xla_setting(call, "horizon"),
                           .slides = lw_xla_setting(call, "slides") != 0};
    lw_wave_attention attention = {.out = lw_xla_array(call, "out"),
                                   .next_state = lw_xla_array(call, "next_state"),
                                   .q = q,
                                   .k = lw_xla_array(call, "k"),
                                   .v = lw_xla_array(call, "v"),
                                   .mask = lw_xla_array(call, "mask"),
                                   .state = lw_xla_array(call, "state"),
                                   .frequencies = &frequencies,
                                   .sizes = sizes,
                                   .scale = (float)lw_xla_setting(call, "scale"),
                                   .cap = (float)lw_xla_setting(call, "cap")};
    return LW_XLA_RUN(call, wave_attention_apply, &attention);
}

LW_XLA_HANDLER(taylor_forward)
LW_XLA_HANDLER(taylor_backward)
LW_XLA_HANDLER(rectify_forward)
LW_XLA_HANDLER(rectify_backward)
LW_XLA_HANDLER(glu_forward)
LW_XLA_HANDLER(glu_backward)
LW_XLA_HANDLER(rope_forward)
LW_XLA_HANDLER(rope_backward)
LW_XLA_HANDLER(wave)
