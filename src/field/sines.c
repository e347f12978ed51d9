/* The sine transform. Each thread makes a small block of the basis, and uses it for all its channels. */
#include "base/error.h"
#include "base/memory.h"
#include "field/checks.h"

enum {
    STRANDED_POINTS = LW_STRANDS * LW_STRAND_STEP, /* grids of a multiple of this have the fast transform */
    BLOCK = LW_MODES,                              /* other grids use squares of the basis, of this side */
    GROUP = 48                                     /* and these many channels at once */
};

typedef struct sines_job {
    const lw_field *field;
    const lw_field *coefficients;
    bool projects;
    lw_team team;
} sines_job;

/* The angle of mode `mode` + 1 at `point`. A turn is 2^64. */
static uint64_t phase_of(const sines_job *j, size_t mode, size_t point)
{
    uint64_t quarter_turns = 4 * (uint64_t)j->field->points;
    return (mode + 1) * (2 * point + 1) % quarter_turns * (UINT64_MAX / quarter_turns);
}

/* For angles that rise evenly, given the first two. */
static void make_angles(float *sines, float *cosines, const sines_job *j, uint64_t first, uint64_t second,
                        size_t length)
{
    uint32_t phases[BLOCK];
    for (size_t i = 0; i < length; i++) {
        phases[i] = (uint32_t)((first + i * (second - first)) >> 32);
    }
    j->team.kernels.sincos(sines, cosines, phases, length);
}

/* out = in times what makes a mode's norm 1, for the modes from `first` on. Returns how many there are. */
static size_t normalise(float *out, const float *in, const sines_job *j, size_t first)
{
    size_t count = lw_min(LW_MODES, j->coefficients->points - first);
    float factor = sqrtf(2 / (float)j->field->points);
    for (size_t i = 0; i < count; i++) {
        out[i] = factor * in[i];
    }
    if (count > 0 && first + count == j->field->points) {
        out[count - 1] *= (float)M_SQRT1_2;
    }
    return count;
}

static void add_coefficients(const sines_job *j, size_t channel, size_t first, float sums[LW_MODES], bool add)
{
    float *to = lw_field_row(j->coefficients, channel) + first;
    size_t count = normalise(sums, sums, j, first);
    for (size_t i = 0; i < count; i++) {
        to[i] = add ? to[i] + sums[i] : sums[i];
    }
}

static void do_strands(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const sines_job *j = context;
    const lw_field_kernels *kernels = &j->team.kernels.field;
    _Alignas(LW_CACHE_LINE) lw_modes modes;
    modes.strand = j->field->points / LW_STRANDS;
    for (size_t mode = 0; mode < j->coefficients->points; mode += LW_MODES) {
        for (modes.first = 0; modes.first < modes.strand; modes.first += LW_STRAND_STEP) {
            for (size_t i = 0; i < LW_MODES; i++) {
                make_angles(modes.sines[i], modes.cosines[i], j, phase_of(j, mode + i, modes.first),
                            phase_of(j, mode + i, modes.first + 1), LW_STRAND_STEP);
            }
            for (size_t channel = begin; channel < end; channel++) {
                _Alignas(LW_CACHE_LINE) float some[LW_MODES] = {0};
                if (j->projects) {
                    kernels->to_modes(some, lw_field_row(j->field, channel), &modes);
                    add_coefficients(j, channel, mode, some, modes.first > 0);
                } else {
                    normalise(some, lw_field_row(j->coefficients, channel) + mode, j, mode);
                    kernels->from_modes(lw_field_row(j->field, channel), some, &modes, mode > 0);
                }
            }
        }
    }
}

/* `basis` is [point][mode] for a projection, and otherwise [mode][point]. */
static void use_block(const sines_job *j, const float *basis, size_t mode, size_t point, size_t begin,
                      size_t end)
{
    size_t points = lw_min(BLOCK, j->field->points - point);
    _Alignas(LW_CACHE_LINE) float products[GROUP][BLOCK];
    float scaled[GROUP][BLOCK];
    lw_gemm g = {.c = products[0],
                 .c_stride = BLOCK,
                 .a = lw_field_row(j->field, begin) + point,
                 .a_stride = j->field->stride,
                 .a_step = 1,
                 .b = basis,
                 .b_type = LW_F32,
                 .b_panel = LW_PANEL,
                 .b_step = BLOCK,
                 .rows = end - begin,
                 .columns = BLOCK,
                 .depth = points};
    for (size_t channel = begin; !j->projects && channel < end; channel++) {
        g.depth = normalise(scaled[channel - begin], lw_field_row(j->coefficients, channel) + mode, j, mode);
        g.a = scaled[0];
        g.a_stride = BLOCK;
    }
    j->team.kernels.gemm(&g);
    for (size_t channel = begin; channel < end; channel++) {
        if (j->projects) {
            add_coefficients(j, channel, mode, products[channel - begin], point > 0);
            continue;
        }
        float *to = lw_field_row(j->field, channel) + point;
        for (size_t i = 0; i < points; i++) {
            to[i] = mode > 0 ? to[i] + products[channel - begin][i] : products[channel - begin][i];
        }
    }
}

static void do_blocks(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const sines_job *j = context;
    _Alignas(LW_CACHE_LINE) float basis[BLOCK][BLOCK];
    float unused[BLOCK];
    for (size_t mode = 0; mode < j->coefficients->points; mode += BLOCK) {
        for (size_t point = 0; point < j->field->points; point += BLOCK) {
            for (size_t i = 0; i < BLOCK; i++) {
                size_t m = j->projects ? mode : mode + i;
                size_t p = j->projects ? point + i : point;
                make_angles(basis[i], unused, j, phase_of(j, m, p),
                            phase_of(j, m + j->projects, p + !j->projects), BLOCK);
            }
            for (size_t first = begin; first < end; first += GROUP) {
                use_block(j, basis[0], mode, point, first, lw_min(first + GROUP, end));
            }
        }
    }
}

lw_status lw_sines_check(const lw_field *field, const lw_field *coefficients)
{
    LW_TRY(lw_field_check(field, "field"));
    LW_TRY(lw_field_check(coefficients, "coefficients"));
    LW_TRY(lw_field_check_shape(coefficients, "coefficients", field->channels, coefficients->points));
    if (coefficients->points > field->points) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a grid of %zu points is too small for %zu modes", field->points,
                       coefficients->points);
    }
    return LW_OK;
}

static lw_status run(const lw_field *field, const lw_field *coefficients, bool projects, size_t threads)
{
    LW_TRY(lw_sines_check(field, coefficients));
    sines_job j = {field, coefficients, .projects = projects};
    bool has_strands = field->points % STRANDED_POINTS == 0;
    double passes = (double)lw_ceil_div(coefficients->points, LW_MODES);
    LW_TRY(lw_team_choose(&j.team, threads, lw_field_values(field) * passes * (has_strands ? 0.5 : 3)));
    size_t share = lw_ceil_div(field->channels, j.team.threads);
    lw_team_run(&j.team, field->channels, share, has_strands ? do_strands : do_blocks, &j);
    return LW_OK;
}

lw_status lw_field_project(const lw_field *coefficients, const lw_field *field, size_t threads)
{
    return run(field, coefficients, true, threads);
}

lw_status lw_field_reconstruct(const lw_field *field, const lw_field *coefficients, size_t threads)
{
    return run(field, coefficients, false, threads);
}
