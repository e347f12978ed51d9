/* Logits on their way to the host: all of a row, or only the greatest. */
#include <float.h>
#include <math.h>

#include "base/select.h"
#include "gpu/model/model.h"

static const lw_gpu_kernel shortlist = LW_GPU_KERNEL(lw_model_program, shortlist, lw_shortlist_arguments);

size_t lw_gpu_rank_count(const lw_config *config)
{
    return config->vocab + lw_ceil_div(config->vocab, LW_RANKED_SHARE) * LW_MOST_SHORTLIST;
}

void lw_gpu_shortlist(lw_backend *backend, const lw_projection *projection, const size_t *wanted)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_project(backend, projection);
    lw_gpu_release_matmul(m);
    size_t count = projection->candidates;
    size_t groups = lw_ceil_div(count, LW_RANKED_SHARE);
    for (size_t row = 0; row < projection->rows; row++) {
        m->listed[row] = lw_min(wanted[row], count);
        lw_shortlist_arguments first = {lw_gpu_row(m, LW_LOGITS, row),
                                        m->ranks,
                                        m->ranks + count,
                                        .count = (uint32_t)count,
                                        .share = LW_RANKED_SHARE,
                                        .wanted = (uint32_t)m->listed[row]};
        uint32_t winners = (uint32_t)groups * first.wanted;
        lw_shortlist_arguments second = {NULL,
                                         first.winners,
                                         m->winners + row * LW_MOST_SHORTLIST,
                                         .count = winners,
                                         .share = winners,
                                         .wanted = first.wanted};
        lw_gpu_run(m->gpu, &(lw_gpu_launch){&shortlist, groups, LW_GPU_THREADS, .arguments = &first});
        lw_gpu_run(m->gpu, &(lw_gpu_launch){&shortlist, 1, LW_GPU_THREADS, .arguments = &second});
    }
}

/* The reverse of rank_of() in logits.cl, which makes a NaN of whatever was not finite. */
static float logit_of(uint64_t rank)
{
    uint32_t order = (uint32_t)(rank >> 32);
    return lw_bits_float(order >> 31 ? order : 0x7FFFFFFFU - order);
}

bool lw_gpu_get_shortlist(float *out, lw_shortlist *list, lw_backend *backend, size_t row)
{
    const lw_gpu_model *m = (lw_gpu_model *)backend;
    uint64_t ranks[LW_MOST_SHORTLIST];
    size_t count = m->listed[row];
    if (lw_gpu_read(m->gpu, ranks, m->winners + row * LW_MOST_SHORTLIST, count * sizeof *ranks) != LW_OK) {
        return false;
    }
    lw_sort_ranks(ranks, count);
    for (size_t token = 0; token < m->setup.config->vocab; token++) {
        out[token] = -FLT_MAX;
    }
    for (size_t i = 0; i < count; i++) {
        list->tokens[i] = (lw_token)lw_rank_index(ranks[i]);
        out[list->tokens[i]] = logit_of(ranks[i]);
    }
    list->count = count;
    return isfinite(logit_of(ranks[0]));
}

bool lw_gpu_get_logits(float *out, lw_backend *backend, size_t row, const float *biases)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    size_t vocab = m->setup.config->vocab;
    lw_gpu_release_matmul(m);
    if (lw_gpu_read(m->gpu, out, lw_gpu_row(m, LW_LOGITS, row), vocab * sizeof(float)) != LW_OK) {
        return false;
    }
    for (size_t token = 0; biases && token < vocab; token++) {
        out[token] += biases[token];
    }
    return isfinite(m->setup.kernels->field.largest(out, vocab));
}
