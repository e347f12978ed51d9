/* The part of Jinja that chat templates use, set up as transformers sets it up. docs/templates.md lists it.
 *
 * A message starts with the template's line. The status is LW_ERROR_FORMAT for a mistake in the template,
 * LW_ERROR_UNSUPPORTED for what is outside the subset or its limits, and LW_ERROR_ARGUMENT where the template
 * calls raise_exception(). */
#ifndef LW_JINJA_JINJA_H
#define LW_JINJA_JINJA_H

#include "jinja/value.h"

enum {
    LW_JINJA_MAX_BYTES = 1 << 20
};

/* Immutable, and may be shared between threads. */
typedef struct lw_jinja lw_jinja;

lw_status lw_jinja_parse(lw_jinja **out, const char *source, size_t length);
void lw_jinja_free(lw_jinja *jinja);

typedef struct lw_rendering {
    jinja_text text;
    jinja_block *blocks;
} lw_rendering;

/* In `variables`, names and values alternate. The limits grow with their size, which is `input_bytes`. The
 * spare capacity of their lists may be written. Free the rendering whether or not this succeeds, and before
 * the meter. */
lw_status lw_jinja_render(lw_rendering *out, const lw_jinja *jinja, jinja_list variables, size_t input_bytes,
                          lw_meter *meter);
void lw_rendering_free(lw_rendering *rendering);

#endif
