#include "attention/fold/share.h"

#include "attention/fold/trade.h"
#include "attention/state.h"

static bool trade(const lw_wave *layers, size_t head)
{
    const lw_wave_shape *shape = &layers->shape;
    lw_trade offers = {(uint32_t)shape->cells, (uint32_t)lw_greatest_quota(shape), NULL, NULL};
    for (size_t layer = 0; layer < shape->layers; layer++) {
        lw_trade_offer(&offers, lw_wave_ledger(&layers[layer], head));
    }
    return lw_trade_close(&offers);
}

void lw_share_decide(const lw_wave *layers, size_t head)
{
    while (trade(layers, head)) {
    }
}

static void move_run(const lw_wave *wave, size_t index, int32_t gained_before)
{
    lw_head head = lw_wave_head(wave, index);
    size_t cells = lw_round_up(lw_quota(&wave->shape, head.ledger->gained), LW_PANEL);
    lw_run_move(&head.cells, wave->shape.rope->width, cells, gained_before - head.ledger->gained_before);
    head.ledger->gained_before = gained_before;
}

/* Runs that move towards the front go first, from the front, and the rest from the back. None then lands on
 * one that has yet to move. */
void lw_share_move(const lw_wave *layers, size_t head)
{
    size_t count = layers->shape.layers;
    int32_t before = 0;
    for (size_t layer = 0; layer < count; layer++) {
        const lw_ledger *ledger = lw_wave_ledger(&layers[layer], head);
        if (before < ledger->gained_before) {
            move_run(&layers[layer], head, before);
        }
        before += ledger->next_gained;
    }
    for (size_t layer = count; layer-- > 0;) {
        const lw_ledger *ledger = lw_wave_ledger(&layers[layer], head);
        before -= ledger->next_gained;
        if (before > ledger->gained_before) {
            move_run(&layers[layer], head, before);
        }
    }
}

static bool is_possible_gain(const lw_wave_shape *shape, int64_t gained)
{
    int64_t quota = (int64_t)shape->cells + gained * LW_PANEL;
    return quota > 0 && quota <= (int64_t)lw_greatest_quota(shape);
}

bool lw_share_is_sound(const lw_wave *layers, size_t head)
{
    const lw_wave_shape *shape = &layers->shape;
    bool merged = lw_epoch_at(shape, layers->settled).merged;
    int64_t before = 0;
    int64_t next_before = 0;
    for (size_t layer = 0; shape->cells > 0 && layer < shape->layers; layer++) {
        const lw_ledger *ledger = lw_wave_ledger(&layers[layer], head);
        int64_t gained = ledger->gained;
        int64_t next = ledger->next_gained;
        if (ledger->gained_before != before || (!merged && (gained != 0 || next != 0)) || next < gained - 1 ||
            next > gained + 1 || !is_possible_gain(shape, gained) || !is_possible_gain(shape, next)) {
            return false;
        }
        before += gained;
        next_before += next;
    }
    return before == 0 && next_before == 0;
}
