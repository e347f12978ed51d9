/* Term by term, with no fast transform. */
#include "kernels/install.h"

static size_t point_of(const lw_modes *modes, size_t strand, size_t place)
{
    size_t within = modes->first + place;
    return strand * modes->strand + (strand % 2 ? modes->strand - 1 - within : within);
}

/* The angle is that of the nearest even boundary between strands, plus or minus that in strand 0. */
static float term(const lw_modes *modes, size_t mode, size_t strand, size_t place)
{
    size_t turns = (mode + 1) * ((strand + 1) / 2);
    float sine = strand % 2 ? -modes->sines[mode][place] : modes->sines[mode][place];
    return lw_strand_sine(turns) * modes->cosines[mode][place] + lw_strand_cosine(turns) * sine;
}

static void to_modes_plain(float sums[LW_MODES], const float *row, const lw_modes *modes)
{
    for (size_t mode = 0; mode < LW_MODES; mode++) {
        for (size_t strand = 0; strand < LW_STRANDS; strand++) {
            float sum = 0;
            for (size_t place = 0; place < LW_STRAND_STEP; place++) {
                sum += row[point_of(modes, strand, place)] * term(modes, mode, strand, place);
            }
            sums[mode] += sum;
        }
    }
}

static void from_modes_plain(float *row, const float coefficients[LW_MODES], const lw_modes *modes, bool add)
{
    for (size_t strand = 0; strand < LW_STRANDS; strand++) {
        for (size_t place = 0; place < LW_STRAND_STEP; place++) {
            float *point = &row[point_of(modes, strand, place)];
            float sum = 0;
            for (size_t mode = 0; mode < LW_MODES; mode++) {
                sum += coefficients[mode] * term(modes, mode, strand, place);
            }
            *point = add ? *point + sum : sum;
        }
    }
}

void lw_install_modes_plain(lw_kernels *table)
{
    table->field.to_modes = to_modes_plain;
    table->field.from_modes = from_modes_plain;
}
