/* How a panel of cells goes from the layer whose merges are cheapest to the one whose merges are dearest. The
 * CPU's code and the GPU's kernels both compile it. */
#ifndef LW_ATTENTION_FOLD_TRADE_H
#define LW_ATTENTION_FOLD_TRADE_H

#include <stdbool.h>

#include "attention/terms.h"

#ifndef FUNCTION /* a GPU's program has both already */
#define FUNCTION static inline
#define GLOBAL
#endif

/* Starts with only the first two set. */
typedef struct lw_trade {
    uint32_t even_quota;
    uint32_t greatest_quota;
    GLOBAL lw_ledger *cheapest;
    GLOBAL lw_ledger *dearest;
} lw_trade;

/* Call it for each layer in turn. One whose quota is already to change takes no part. */
FUNCTION void lw_trade_offer(lw_trade *trade, GLOBAL lw_ledger *ledger)
{
    if (ledger->next_gained != ledger->gained) {
        return;
    }
    uint32_t quota = trade->even_quota + (uint32_t)(ledger->gained * LW_PANEL);
    uint32_t least = (trade->even_quota + LW_LEAST_QUOTA_SHARE - 1) / LW_LEAST_QUOTA_SHARE;
    if (quota >= least + LW_PANEL && (!trade->cheapest || ledger->price < trade->cheapest->price)) {
        trade->cheapest = ledger;
    }
    if (quota + LW_PANEL <= trade->greatest_quota &&
        (!trade->dearest || ledger->price > trade->dearest->price)) {
        trade->dearest = ledger;
    }
}

/* Returns whether a panel changed hands. */
FUNCTION bool lw_trade_close(const lw_trade *trade)
{
    /* A damaged state's prices may be NaN, and a layer must not trade with itself for ever. */
    if (!trade->cheapest || !trade->dearest ||
        !(trade->dearest->price - trade->cheapest->price > LW_LEAST_PRICE_GAP)) {
        return false;
    }
    trade->cheapest->next_gained--;
    trade->dearest->next_gained++;
    return true;
}

#endif
