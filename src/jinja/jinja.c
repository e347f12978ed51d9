#include "jinja/jinja.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "jinja/interpreter.h"

struct lw_jinja {
    const jinja_node *statements;
    jinja_block *blocks;
};

typedef struct template_job {
    jinja_text text; /* the source, or the output */
    const jinja_node *statements;
    jinja_list variables;
    jinja_block *scratch; /* which the output does not need */
} template_job;

static jinja_limits limits_for(uint64_t input_bytes)
{
    return (jinja_limits){.steps = (4 << 20) + 16 * input_bytes,
                          .memory = (64 << 20) + 32 * input_bytes,
                          .text = (4 << 20) + 8 * input_bytes};
}

static void parse(jinja_machine *m, void *user)
{
    template_job *work = user;
    work->statements = jinja_parse(m, work->text);
}

lw_status lw_jinja_parse(lw_jinja **out, const char *source, size_t length)
{
    *out = NULL;
    if (length > LW_JINJA_MAX_BYTES) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "line 1: the template has more than %d MiB",
                       LW_JINJA_MAX_BYTES >> 20);
    }
    lw_jinja *jinja = lw_alloc(1, sizeof *jinja);
    if (!jinja) {
        return LW_ERROR_MEMORY;
    }
    jinja_machine m = {.limits = limits_for(0)};
    template_job work = {.text = {.bytes = source, .length = length}};
    lw_status status = jinja_work(&m, parse, &work);
    *jinja = (lw_jinja){work.statements, m.blocks};
    if (status != LW_OK) {
        lw_jinja_free(jinja);
        return status;
    }
    *out = jinja;
    return LW_OK;
}

void lw_jinja_free(lw_jinja *jinja)
{
    if (jinja) {
        jinja_release(jinja->blocks);
        free(jinja);
    }
}

static void render(jinja_machine *m, void *user)
{
    template_job *work = user;
    jinja_scope *given = jinja_open_scope(m, NULL);
    given->names = work->variables;
    jinja_value output = jinja_capture(m, jinja_open_scope(m, given), work->statements);
    work->scratch = m->blocks;
    m->blocks = NULL;
    work->text = jinja_rope_copy(m, output.rope);
}

lw_status lw_jinja_render(lw_rendering *out, const lw_jinja *jinja, jinja_list variables, size_t input_bytes,
                          lw_meter *meter)
{
    jinja_machine m = {.limits = limits_for(input_bytes), .meter = meter, .line = 1};
    template_job work = {jinja_own(""), jinja->statements, variables, NULL};
    lw_status status = jinja_work(&m, render, &work);
    jinja_release(work.scratch);
    *out = (lw_rendering){work.text, m.blocks};
    return status;
}

void lw_rendering_free(lw_rendering *rendering)
{
    jinja_release(rendering->blocks);
    *rendering = (lw_rendering){0};
}
