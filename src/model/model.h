/* A loaded model, as the layers above see it. */
#ifndef LW_MODEL_MODEL_H
#define LW_MODEL_MODEL_H

#include <longwave/model.h>

#include "base/fair_lock.h"
#include "model/backend.h"
#include "model/config/sampling.h"
#include "model/load/fingerprint.h"
#include "model/load/weights.h"

typedef struct lw_step_part lw_step_part;

struct lw_model {
    lw_config config;
    lw_model_sampling sampling;
    lw_shard shard;
    lw_rope ropes[LW_ATTENTION_KINDS];
    lw_rope still_rope;                                          /* whose frequencies are 0 */
    lw_wave_scoring scorings[LW_ATTENTION_KINDS][LW_MAX_LAYERS]; /* of each kind's layers */
    lw_model_weights weights;
    lw_kernels kernels;
    size_t threads;
    const lw_backend_kind *kind;
    char device[16];

    /* What a conversation's file records, to find the model from any folder and on any day. */
    char *name;     /* its absolute path, or its name on the hub */
    char *revision; /* the commit there, or NULL */
    lw_weights asked_weights;

    /* All zeros in a model that is only described. */
    lw_fingerprint fingerprint;
    lw_tokenizer *tokenizer;
    size_t candidates; /* the tokens that may be chosen; the output head's other rows are padding */
    lw_thread_pool *pool;
    lw_backend *backend;
    /* lw_model_step(), or what takes other shards along through it. */
    lw_status (*step)(const lw_model *model, lw_step_part *parts, size_t count);
    lw_fair_lock *lock; /* held for every use of the back end's threads and scratch */
};

/* lw_model_load() for a part of the model, on a back end that suits options->device. A NULL shard means all
 * of it. */
lw_status lw_model_load_shard(lw_model **out, const char *path, const lw_model_options *options,
                              const lw_shard *shard, const lw_backend_kind *kind);

/* lw_model_get_info(), which cannot fail here. */
lw_model_info lw_model_info_of(const lw_model *model);

/* Refuses NULL, and a model that is only described. */
lw_status lw_model_check_runnable(const lw_model *model);

/* Fails once the model's device has. */
lw_status lw_model_check_device(const lw_model *model);

/* For naming state files, and so the same in every release. It knows the weights only by samples: if two
 * models share it, loading still refuses the other's files. */
uint64_t lw_model_fingerprint(const lw_model *model);

/* Works out the RoPEs and the scorings from the config. */
void lw_model_init_ropes(lw_model *model);

/* The shape of the layers that see furthest, which leads the others': the full layers, if there are any. Only
 * the fields that the model decides are set. */
lw_wave_shape lw_model_wave_shape(const lw_model *model);

/* The shape for each kind of layer, given the leading one. A kind may have no layers. */
void lw_model_state_shapes(lw_wave_shape out[LW_ATTENTION_KINDS], const lw_model *model,
                           const lw_wave_shape *leading);

/* Of one state, in all the shards; and of the working space that such states add to the model's, and all
 * share. */
size_t lw_model_state_bytes(const lw_model *model, const lw_wave_shape *leading);
size_t lw_model_attention_scratch_bytes(const lw_model *model, const lw_wave_shape *leading);
size_t lw_model_guide_scratch_bytes(const lw_model *model);

/* The part of a state that is sure not to be resident yet, after so many tokens. */
size_t lw_model_unfilled_bytes(const lw_model *model, const lw_wave_shape *leading, uint64_t tokens);

/* Makes that working space, and the guides' if `guided`. It takes the lock. */
lw_status lw_model_reserve(const lw_model *model, const lw_wave_shape *leading, bool guided);

/* The same, and makes a state of that shape ready to run. */
lw_status lw_model_admit(const lw_model *model, lw_state *state, const lw_wave_shape *leading, bool guided);

/* Some tokens of one sequence: at least 1, and at most lw_wave_room(). */
struct lw_step_part {
    lw_state *state;
    const lw_token *tokens;
    size_t count;
    size_t logit_rows; /* the logits after this many of the last tokens are wanted */
    float *logits;
    size_t refusal; /* 1 + the layer that refused its tokens, or 0 */
    bool failed;
    bool ends_block;
    size_t drafted; /* of its last tokens, for which the back end's begin_draft() must have been called */

    /* If not 0, and there is no guide, only this many of the greatest logits need be right, up to the back
     * end's longest. Where there is one row of them, `listed` may receive their tokens. `residual`
     * receives what it takes to complete each row. */
    size_t shortlist;
    lw_shortlist *listed;
    float *residual; /* [logit rows][hidden], padded to whole panels */

    lw_guide *guide; /* or NULL */
    size_t untaught; /* the guide does not learn to expect the first this many tokens */
};

/* One forward pass over at most LW_STEP_ROWS tokens in all, with the lock held. A part that fails is
 * marked, and its state is poisoned; the others are not disturbed. Returns the status of the last failure. */
lw_status lw_model_step(const lw_model *model, lw_step_part *parts, size_t count);

/* Marks the part, and puts the layer before the message. */
lw_status lw_step_refuse(lw_step_part *part, size_t layer, lw_status status);

/* All the logits of a part that had a shortlist. It takes the lock. */
lw_status lw_model_complete_logits(float *logits, const lw_model *model, const float *residual);

#endif
