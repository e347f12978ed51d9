/* The packet rectifier. The scan turns what is damaged into NaN, which the vocabulary and then the fill
 * replace. */
#include "gpu/field/packets.h"

#define FAULT_MARKER (-99.0F)
#define GUESS_VALUES 16

FUNCTION row packet_at(const lw_packets_arguments *a, uint32_t index)
{
    return row_at(a->packets, a->packets_layout, 0, index / a->length, index % a->length);
}

FUNCTION float value_at(row r, uint32_t channel)
{
    return load_item(r.data + channel * r.step, r.item);
}

/* Writes a value, unless it is not finite in the row's type. */
FUNCTION bool set_value(row r, uint32_t channel, float value)
{
    bool fits = isfinite(r.item == LW_LAYOUT_F32 ? value : widened(narrowed(value, r.item), r.item));
    if (fits) {
        store_item(r.data + channel * r.step, r.item, value);
    }
    return fits;
}

FUNCTION bool is_within(const lw_packets_arguments *a, float x, uint32_t channel)
{
    if (!isfinite(x) || !a->has_ranges) {
        return isfinite(x);
    }
    float least = a->ranges[channel];
    float greatest = a->ranges[a->width + channel];
    float slack = a->margin * (greatest - least);
    return !(greatest - least > 0 && (x < least - slack || x > greatest + slack));
}

KERNEL(packets_scan, LW_GPU_THREADS)
{
    BEGIN(lw_packets_arguments);
    row packet = packet_at(&a, GROUP);
    float strays = 0;
    float others = 0; /* finite, and not the marker */
    for (uint32_t first = 4 * THREAD; first < a.width; first += 4 * THREADS) {
        four_floats some = load_items(packet, first, a.width);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            if (first + i < a.width) {
                strays += is_within(&a, some.at[i], first + i) ? 0 : 1;
                others += isfinite(some.at[i]) && some.at[i] != FAULT_MARKER ? 1 : 0;
            }
        }
    }
    strays = group_sum(crew, strays);
    uint32_t damage = group_sum(crew, others) > 0 ? (uint32_t)strays : a.width;
    if (THREAD == 0) {
        a.damage[GROUP] = damage;
        if (damage > 0) {
            a.damaged[count_up(&a.tally->rows)] = GROUP;
        }
    }
    for (uint32_t i = THREAD; i < (a.erases && damage > 0 ? a.width : 0); i += THREADS) {
        if (damage == a.width || !is_within(&a, value_at(packet, i), i)) {
            store_item(packet.data + i * packet.step, packet.item, NAN);
            if (a.has_repaired) {
                a.repaired[(uint64_t)GROUP * a.width + i] = 1;
            }
        }
    }
}

FUNCTION row embedding_at(const lw_packets_arguments *a, uint32_t token)
{
    return row_at(a->vocabulary, a->vocabulary_layout, 0, 0, token);
}

/* Over the channels before `end`, a multiple of 4 or the width. It stops once it reaches `bound`. */
FUNCTION float residual(const lw_packets_arguments *a, row known, uint32_t token, uint32_t begin,
                        uint32_t end, float bound)
{
    float sum = 0;
    for (uint32_t first = begin; first < end && sum < bound; first += 4) {
        four_floats wanted = load_items(known, first, end);
        four_floats offered = load_items(embedding_at(a, token), first, end);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            float gap = isnan(wanted.at[i]) ? 0 : wanted.at[i] - a->vocabulary_scale * offered.at[i];
            sum += gap * gap;
        }
    }
    return sum;
}

typedef struct candidate {
    float residual;
    uint32_t token;
} candidate;

/* The group's best, if any is better than `best`; among equals, the first. */
FUNCTION candidate search(const lw_packets_arguments *a, LOCAL candidate *found, row known, uint32_t begin,
                          uint32_t end, candidate best)
{
    for (uint32_t token = THREAD; token < a->tokens && best.residual > 0; token += THREADS) {
        candidate other = {residual(a, known, token, begin, end, best.residual), token};
        if (other.residual < best.residual) {
            best = other;
        }
    }
    found[THREAD] = best;
    SYNC();
    if (THREAD == 0) {
        for (uint32_t i = 1; i < THREADS; i++) {
            candidate other = found[i];
            if (other.residual < best.residual ||
                (other.residual == best.residual && other.token < best.token)) {
                best = other;
            }
        }
        found[0] = best;
    }
    SYNC();
    best = found[0];
    SYNC();
    return best;
}

/* As in field/vocabulary.c, a few channels pick a guess, whose residual cuts the others' short. */
KERNEL(packets_match, LW_GPU_THREADS)
{
    BEGIN(lw_packets_arguments);
    SHARED candidate found[LW_GPU_THREADS];
    uint32_t index = a.damaged[GROUP];
    row packet = packet_at(&a, index);
    bool has_clues = a.damage[index] < a.width;
    uint32_t begin = 0;
    uint32_t end = 0;
    for (uint32_t count = 0; has_clues && end < a.width && (count < GUESS_VALUES || end % 4 != 0); end++) {
        begin = count == 0 ? end / 4 * 4 : begin;
        count += isnan(value_at(packet, end)) ? 0 : 1;
    }
    candidate best = {has_clues ? INFINITY : 0, 0};
    best = search(&a, found, packet, begin, end, best);
    best.residual = has_clues ? fmin(residual(&a, packet, best.token, 0, a.width, INFINITY), INFINITY) : 0;
    best = search(&a, found, packet, 0, a.width, best);

    bool is_matched = has_clues && best.residual < INFINITY;
    for (uint32_t i = THREAD; i < (is_matched ? a.width : 0); i += THREADS) {
        if (isnan(value_at(packet, i))) {
            set_value(packet, i, a.vocabulary_scale * value_at(embedding_at(&a, best.token), i));
        }
    }
    if (is_matched && THREAD == 0) {
        count_up(&a.tally->matched);
    }
}

/* Its last value is 1 if the row is there. */
FUNCTION GLOBAL float *remembered(const lw_packets_arguments *a, uint64_t sequence, uint32_t index)
{
    return a->history + (sequence * a->depth + index) * (a->width + 1);
}

/* A running mean, which cannot overflow as a sum might. */
FUNCTION float mean_before(const lw_packets_arguments *a, uint32_t index, uint32_t channel)
{
    uint32_t place = index % a->length;
    float mean = 0;
    float total = 0;
    for (uint32_t back = 1; back <= a->depth; back++) {
        float value = 0;
        if (back <= place) {
            value = value_at(packet_at(a, index - back), channel);
        } else if (a->has_history &&
                   remembered(a, index / a->length, a->depth + place - back)[a->width] != 0) {
            value = remembered(a, index / a->length, a->depth + place - back)[channel];
        } else {
            break;
        }
        float weight = exp(-(float)(back * back - 1) / (2 * a->sigma * a->sigma));
        total += weight;
        mean = mean * (1 - weight / total) + value * (weight / total);
    }
    return mean;
}

/* A splat needs the rows before it repaired. So a thread has one channel of a run of damaged rows, which ends
 * at `depth` healthy ones. */
KERNEL(packets_fill, LW_GPU_THREADS)
{
    BEGIN(lw_packets_arguments);
    uint32_t groups = ceil_div(a.width, THREADS);
    uint32_t channel = GROUP % groups * THREADS + THREAD;
    uint32_t first = a.damaged[GROUP / groups];
    bool starts_run = channel < a.width;
    for (uint32_t back = 1; starts_run && back <= min(a.depth, first % a.length); back++) {
        starts_run = a.damage[first - back] == 0;
    }
    uint32_t end = starts_run ? (first / a.length + 1) * a.length : 0;
    for (uint32_t index = first, latest = first; index < end && index <= latest + a.depth; index++) {
        if (a.damage[index] > 0) {
            latest = index;
            row packet = packet_at(&a, index);
            if (isnan(value_at(packet, channel)) &&
                !set_value(packet, channel, mean_before(&a, index, channel))) {
                set_value(packet, channel, 0);
            }
        }
    }
}

KERNEL(packets_remember, LW_GPU_THREADS)
{
    BEGIN(lw_packets_arguments);
    spot at = spot_of_thread(a.width + 1);
    uint32_t depth = at.channel < a.rows / a.length ? a.depth : 0;
    for (uint32_t i = 0; i < depth; i++) {
        float value = 1;
        if (i + a.length < depth) {
            value = remembered(&a, at.channel, i + a.length)[at.point];
        } else if (at.point < a.width) {
            value = value_at(packet_at(&a, ((uint32_t)at.channel + 1) * a.length + i - depth), at.point);
        }
        remembered(&a, at.channel, i)[at.point] = value;
    }
}

/* Point `index` of `points`, on the periodic line through `count` values. */
FUNCTION float interpolate(row values, uint32_t count, uint32_t index, uint32_t points)
{
    uint32_t below = index * count / points;
    float share = (float)(index * count % points) / (float)points;
    return (1 - share) * value_at(values, below) +
           share * value_at(values, below + 1 < count ? below + 1 : 0);
}

/* As in field/smooth.c. */
KERNEL(packets_smooth, LW_GPU_THREADS)
{
    BEGIN(lw_packets_arguments);
    GLOBAL float *grid = a.grids + (uint64_t)GROUP * 2 * a.points;
    row change = {(GLOBAL uint8_t *)grid, sizeof(float), LW_LAYOUT_F32};
    for (uint32_t index = GROUP; index < a.rows; index += GROUPS) {
        row packet = packet_at(&a, index);
        for (uint32_t i = THREAD; i < a.points; i += THREADS) {
            grid[i] = interpolate(packet, a.width, i, a.points);
        }
        float largest = largest_of(crew, grid, a.points);
        bool changes = largest > 0 && isfinite(largest);
        for (uint32_t i = THREAD; i < a.points; i += THREADS) {
            grid[i] = changes ? grid[i] / largest : 0;
        }
        bool has_flowed = flow_in_global(crew, grid, grid + a.points, a.points, a.flow);
        flatten_row(crew, grid, a.flattens ? a.points : 0);
        for (uint32_t i = THREAD; i < a.points; i += THREADS) {
            grid[i] -= interpolate(packet, a.width, i, a.points) / largest;
        }
        SYNC();
        for (uint32_t i = THREAD; i < (changes && has_flowed ? a.width : 0); i += THREADS) {
            set_value(packet, i, value_at(packet, i) + largest * interpolate(change, a.points, i, a.width));
        }
        if (changes && !has_flowed && THREAD == 0) {
            find_fault(a.fault, index);
        }
        SYNC();
    }
}
