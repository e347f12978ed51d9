/* Fails each allocation of a call in turn: first that one alone, and then with any that follow it.
 *
 *     for (sweep s = {0}; sweep_next(&s);) {
 *         if (survives(&s, lw_model_load(&model, path, NULL))) {
 *             ... it must be the same model as ever ...
 *         }
 *         lw_model_free(model);
 *     }
 */
#ifndef LW_TESTS_SWEEP_H
#define LW_TESTS_SWEEP_H

#include "famine.h"
#include "support/unit.h"

typedef struct sweep_holdings {
    size_t mapped_bytes;
    size_t threads;
    size_t descriptors;
} sweep_holdings;

typedef struct sweep {
    bool has_begun;
    size_t granted;
    bool lasts;
    size_t beyond; /* from famine_end() */
    size_t failures;
    sweep_holdings before;
} sweep;

/* False once a call has got all that it asked for. Each round must give back what it took. */
bool sweep_next(sweep *s);

/* Whether the call succeeds. If not, it must say that memory ran out. */
#define survives(s, call) (sweep_begin(s), sweep_end((s), (call)))

void sweep_begin(const sweep *s);
bool sweep_end(sweep *s, lw_status status);

#endif
