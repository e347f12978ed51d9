#include <stdatomic.h>

#include "base/error.h"
#include "field/packets.h"

enum {
    SIGMAS_KEPT = 4,
    MOST_HISTORY = 256
};

typedef struct rectifier_job {
    const lw_packets *packets;
    lw_rectifier settings;
    lw_bounds bounds;
    lw_team team;

    bool *repaired;
    float *history;
    size_t depth;             /* rows of history for each sequence */
    float bell[MOST_HISTORY]; /* the weights of the rows before, from the nearest on */
    atomic_uint_least64_t rows;
    atomic_uint_least64_t values;
    atomic_uint_least64_t matched;
} rectifier_job;

static size_t depth_of(const lw_rectifier *settings)
{
    return settings->fill == LW_FILL_SPLAT ? (size_t)ceilf(SIGMAS_KEPT * settings->sigma) : 0;
}

static bool is_healthy(const rectifier_job *j, const void *row)
{
    return j->team.kernels.field.within(row, lw_packets_type(j->packets), &j->bounds, j->packets->width) &&
           !lw_packet_is_marked(j->packets, row);
}

static void scan_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    rectifier_job *j = context;
    size_t damaged = 0;
    for (size_t index = begin; index < end; index++) {
        damaged +=
            !is_healthy(j, lw_packet(j->packets, index / j->packets->length, index % j->packets->length, 0));
    }
    atomic_fetch_add(&j->rows, damaged);
}

/* Sets up the job, and counts its damaged rows. */
static lw_status scan(rectifier_job *j, const lw_packets *packets, const lw_rectifier *rectifier)
{
    LW_TRY(lw_packets_check(packets, "packets"));
    LW_TRY(lw_rectifier_read(&j->settings, rectifier, packets));
    const float *ranges = j->settings.ranges;
    j->packets = packets;
    j->bounds = (lw_bounds){ranges, ranges ? ranges + packets->width : NULL, j->settings.margin};
    size_t rows = packets->batch * packets->length;
    LW_TRY(lw_team_choose(&j->team, j->settings.threads, (double)rows * (double)packets->width / 2));
    lw_team_run(&j->team, rows, 1, scan_rows, j);
    return LW_OK;
}

/* The last value of a row of history is 1 if the row is there. */
static float *remembered(const rectifier_job *j, size_t sequence, size_t index)
{
    return j->history + (sequence * j->depth + index) * (j->packets->width + 1);
}

static float mean_before(const rectifier_job *j, size_t sequence, size_t row, size_t channel)
{
    double sum = 0;
    double total = 0;
    for (size_t back = 1; back <= j->depth; back++) {
        double value = 0;
        if (back <= row) {
            value = lw_float_at(lw_packet(j->packets, sequence, row - back, 0), lw_packets_type(j->packets),
                                channel);
        } else {
            const float *old = j->history ? remembered(j, sequence, j->depth + row - back) : NULL;
            if (!old || old[j->packets->width] == 0) {
                break;
            }
            value = old[channel];
        }
        sum += j->bell[back - 1] * value;
        total += j->bell[back - 1];
    }
    return total > 0 ? (float)(sum / total) : 0;
}

/* Gives the row's values, with NaN for those that are damaged, and returns how many are. */
static size_t find_damage(float *known, const rectifier_job *j, const void *row, size_t width)
{
    bool is_marked = lw_packet_is_marked(j->packets, row);
    size_t damaged = 0;
    for (size_t i = 0; i < width; i++) {
        float value = lw_float_at(row, lw_packets_type(j->packets), i);
        bool is_sound = !is_marked && lw_is_within(value, &j->bounds, i);
        known[i] = is_sound ? value : NAN;
        damaged += !is_sound;
    }
    return damaged;
}

static void repair(rectifier_job *j, size_t sequence, size_t index)
{
    const lw_packets *packets = j->packets;
    const lw_packets *vocabulary = j->settings.vocabulary;
    void *row = lw_packet(packets, sequence, index, 0);
    float known[LW_RECTIFIER_MAX_SIZE];
    size_t width = packets->width;
    size_t damaged = find_damage(known, j, row, width);
    const void *match =
        vocabulary && damaged < width ? lw_nearest_embedding(known, &j->settings, &j->team.kernels) : NULL;

    for (size_t i = 0; i < width; i++) {
        if (!isnan(known[i])) {
            continue;
        }
        float value =
            match ? j->settings.vocabulary_scale * lw_float_at(match, lw_packets_type(vocabulary), i) : NAN;
        if (!lw_packet_set(packets, row, i, value) &&
            !lw_packet_set(packets, row, i, mean_before(j, sequence, index, i))) {
            lw_packet_set(packets, row, i, 0);
        }
        if (j->repaired) {
            j->repaired[(sequence * packets->length + index) * width + i] = true;
        }
    }
    atomic_fetch_add(&j->values, damaged);
    atomic_fetch_add(&j->matched, match != NULL);
}

static void repair_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    rectifier_job *j = context;
    for (size_t index = begin; index < end; index++) {
        size_t sequence = index / j->packets->length;
        size_t row = index % j->packets->length;
        if (!is_healthy(j, lw_packet(j->packets, sequence, row, 0))) {
            repair(j, sequence, row);
        }
    }
}

/* A splat needs the rows before it repaired, so then a thread takes whole sequences. */
static lw_status repair_all(rectifier_job *j)
{
    const lw_packets *packets = j->packets;
    double sigma = j->settings.sigma;
    for (size_t i = 0; i < j->depth; i++) {
        j->bell[i] = (float)exp(-(double)(i * (i + 2)) / (2 * sigma * sigma)); /* the nearest has 1 */
    }
    size_t each =
        packets->width * (j->depth + 1) + (j->settings.vocabulary ? j->settings.vocabulary->length : 0);
    LW_TRY(lw_team_choose(&j->team, j->settings.threads, 10 * (double)atomic_load(&j->rows) * (double)each));
    lw_team_run(&j->team, packets->batch * packets->length, j->depth > 0 ? packets->length : 1, repair_rows,
                j);
    return LW_OK;
}

static void remember(const rectifier_job *j, size_t sequence)
{
    const lw_packets *packets = j->packets;
    size_t fresh = lw_min(j->depth, packets->length);
    memmove(remembered(j, sequence, 0), remembered(j, sequence, fresh),
            (j->depth - fresh) * (packets->width + 1) * sizeof(float));
    for (size_t back = 1; back <= fresh; back++) {
        float *to = remembered(j, sequence, j->depth - back);
        lw_row_to_floats(to, lw_packet(packets, sequence, packets->length - back, 0),
                         lw_packets_type(packets), packets->width);
        to[packets->width] = 1;
    }
}

lw_status lw_rectifier_scan(size_t *damaged_rows, const lw_packets *packets, const lw_rectifier *rectifier)
{
    if (!damaged_rows) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "damaged_rows is missing");
    }
    rectifier_job j = {0};
    LW_TRY(scan(&j, packets, rectifier));
    *damaged_rows = atomic_load(&j.rows);
    return LW_OK;
}

lw_status lw_rectifier_apply(const lw_packets *packets, lw_repairs *counts, bool *repaired, float *history,
                             const lw_rectifier *rectifier)
{
    rectifier_job j = {0};
    LW_TRY(scan(&j, packets, rectifier));
    j.repaired = repaired;
    j.history = history;
    j.depth = depth_of(&j.settings);
    if (repaired) {
        memset(repaired, 0, packets->batch * packets->length * packets->width);
    }
    if (atomic_load(&j.rows) > 0) {
        LW_TRY(repair_all(&j));
    }
    for (size_t sequence = 0; history && sequence < packets->batch; sequence++) {
        remember(&j, sequence);
    }
    if (counts) {
        counts->rows += atomic_load(&j.rows);
        counts->values += atomic_load(&j.values);
        counts->matched += atomic_load(&j.matched);
    }
    return lw_rectifier_smooths(&j.settings) ? lw_packets_smooth(packets, &j.settings) : LW_OK;
}

lw_status lw_rectifier_history_rows(size_t *rows, const lw_rectifier *rectifier)
{
    if (!rows) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "rows is missing");
    }
    lw_rectifier settings;
    LW_TRY(lw_rectifier_read(&settings, rectifier, NULL));
    *rows = depth_of(&settings);
    return LW_OK;
}
