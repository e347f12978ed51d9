#include "sweep.h"

#include <fcntl.h>

#include "base/error.h"
#include "formats/json_text.h"

static sweep_holdings count_holdings(void)
{
    sweep_holdings held = {famine_mapped_bytes(), famine_threads(), 0};
    for (int descriptor = 0; descriptor < 32; descriptor++) {
        held.descriptors += fcntl(descriptor, F_GETFD) >= 0;
    }
    return held;
}

bool sweep_next(sweep *s)
{
    sweep_holdings now = count_holdings();
    if (!s->has_begun) {
        lw_json_guard_allocator(); /* as the program does */
        *s = (sweep){.has_begun = true, .before = now};
        return true;
    }
    assert_int_equal(now.mapped_bytes, s->before.mapped_bytes);
    assert_int_equal(now.threads, s->before.threads);
    assert_int_equal(now.descriptors, s->before.descriptors);
    assert_true(s->beyond > 0 || s->failures > 0);
    s->lasts = !s->lasts && s->beyond > 1;
    s->granted += !s->lasts;
    return s->beyond > 0;
}

void sweep_begin(const sweep *s)
{
    lw_set_error("no message");
    famine_begin(s->granted, s->lasts);
}

bool sweep_end(sweep *s, lw_status status)
{
    s->beyond = famine_end();
    if (status == LW_OK) {
        return true;
    }
    if (s->beyond == 0 || status != LW_ERROR_MEMORY || !strstr(lw_last_error(), "not enough memory")) {
        fail_msg("after %zu allocations: status %d, %s", s->granted, status, lw_last_error());
    }
    s->failures++;
    return false;
}
