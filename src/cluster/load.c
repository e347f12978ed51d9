/* Loading a model in shares. */
#include "base/error.h"
#include "cluster/orders.h"
#include "cluster/sum.h"
#include "gpu/model/backend.h"

static lw_replica replica;

/* `shards` may be NULL. */
static lw_status inspect(lw_fingerprint *print, lw_shard *shards, const char *path, lw_weights weights)
{
    lw_model_files *files = NULL;
    lw_tokenizer *tokenizer = NULL;
    lw_status status = lw_model_files_open(&files, path, false);
    status = status == LW_OK ? lw_tokenizer_load(&tokenizer, path) : status;
    status = status == LW_OK ? lw_fingerprint_take(print, files, tokenizer, weights) : status;
    const lw_config *config = files ? lw_model_files_config(files) : NULL;
    if (status == LW_OK && shards && config && (config->delta.taps > 0 || lw_has_uneven_layers(config))) {
        status = LW_FAIL(LW_ERROR_UNSUPPORTED,
                         "%s: a %s model cannot be shared among ranks; run it in one process", path,
                         config->family);
    }
    if (status == LW_OK && shards) {
        lw_shards_divide(shards, lw_cluster_mesh()->shares, files);
    }
    lw_tokenizer_free(tokenizer);
    lw_model_files_close(files);
    return status;
}

static lw_status refuse_rank(size_t rank, const char *difference)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "rank %zu has another model than rank %zu: it differs in %s", rank,
                   lw_cluster_mesh()->replica * lw_cluster_mesh()->shares, difference);
}

/* Among the ranks of the replica. */
static lw_status compare(lw_shard *shards, lw_status located, const char *path, lw_weights weights)
{
    static const char *const parts[] = {"its config", "its vocabulary", "its weights",
                                        "the type of its weights"};
    lw_fingerprint print = {0};
    LW_TRY(lw_cluster_agree(located == LW_OK ? inspect(&print, shards, path, weights) : located));
    const uint64_t values[] = {print.config, print.vocabulary, print.placed_samples, print.label};
    size_t index = 0;
    size_t rank = 0;
    lw_cluster_compare_among(&index, &rank, values, LW_COUNT(values), lw_cluster_world.replica);
    return index == LW_COUNT(values) ? LW_OK : refuse_rank(rank, parts[index]);
}

lw_status lw_cluster_compare_models(lw_status located, const char *path, lw_weights weights)
{
    return compare(NULL, located, path, weights);
}

static lw_status load_share(const char *path, const lw_model_options *options)
{
    lw_shard shard = replica.shards[lw_cluster_mesh()->share];
    shard.reduce = lw_cluster_sum;
    shard.user = &replica.sums;
    const lw_backend_kind *kind = NULL;
    LW_TRY(lw_backend_kind_of(&kind, options->device));
    LW_TRY(lw_model_load_shard(&replica.model, path, options, &shard, kind));
    size_t values = LW_STEP_ROWS * lw_shard_row_floats(&replica.model->config);
    LW_TRY(lw_pages_claim(&replica.sums, lw_cluster_sum_bytes(values), "the sums between ranks"));
    return lw_pages_claim(&replica.rows, values * sizeof(float), "the sums between ranks");
}

/* Gives every rank the digest that one process would have had. Where the ranks divide a tensor's rows, their
 * digests add up. The leader has read all other tensors, and a rank that has too must have found the same. */
static lw_status join_digests(lw_model *model)
{
    const uint64_t *own = model->weights.digests;
    uint64_t common[LW_ROLES];
    memcpy(common, own, sizeof common);
    MPI_Bcast(common, LW_ROLES, MPI_UINT64_T, 0, lw_cluster_world.replica);
    uint64_t sum = 0;
    for (lw_role role = 0; role < LW_ROLES; role++) {
        if (lw_weights_divides_rows(role) || lw_cluster_mesh()->share == 0) {
            sum += own[role];
        } else if (own[role] != 0) {
            common[role] = own[role];
        }
    }
    MPI_Allreduce(&sum, &model->fingerprint.weights, 1, MPI_UINT64_T, MPI_SUM, lw_cluster_world.replica);
    size_t role = 0;
    size_t rank = 0;
    lw_cluster_compare_among(&role, &rank, common, LW_ROLES, lw_cluster_world.replica);
    return role == LW_ROLES ? LW_OK : refuse_rank(rank, "its weights");
}

lw_status lw_cluster_load(lw_model **out, lw_status located, const char *path,
                          const lw_model_options *options)
{
    *out = NULL;
    replica.shards = lw_alloc(lw_cluster_mesh()->shares, sizeof(lw_shard));
    lw_status status =
        compare(replica.shards, replica.shards ? located : LW_ERROR_MEMORY, path, options->weights);
    status = status == LW_OK ? lw_cluster_agree(load_share(path, options)) : status;
    status = status == LW_OK ? join_digests(replica.model) : status;
    if (status != LW_OK) {
        lw_model_free(replica.model);
        lw_replica_free(&replica);
        return status;
    }
    replica.ops = replica.local = *replica.model->backend->ops;
    replica.model->backend->ops = &replica.ops;
    (lw_cluster_mesh()->share == 0 ? lw_lead : lw_prepare_to_follow)(&replica);
    *out = replica.model;
    return LW_OK;
}
