/* A model on disk: its config, and its tensors by the part that they play. */
#ifndef LW_MODEL_CHECKPOINT_H
#define LW_MODEL_CHECKPOINT_H

#include "formats/tensors.h"
#include "model/config.h"

/* Matrices are (outputs, inputs); norms are one row. */
typedef enum lw_role {
    LW_ROLE_ATTENTION_NORM,
    LW_ROLE_QUERY,
    LW_ROLE_KEY,
    LW_ROLE_VALUE,
    LW_ROLE_OUTPUT,
    LW_ROLE_FEED_FORWARD_NORM,
    LW_ROLE_GATE,
    LW_ROLE_UP,
    LW_ROLE_DOWN,
    LW_LAYER_ROLES, /* those above come once a layer, those below once a model */
    LW_ROLE_EMBEDDING = LW_LAYER_ROLES,
    LW_ROLE_FINAL_NORM,
    LW_ROLE_HEAD,
    LW_ROLES
} lw_role;

typedef struct lw_checkpoint lw_checkpoint;

/* `path` is a folder or a GGUF file. Every tensor that the config calls for is checked to be there, whole and
 * of the right shape. With `config_only`, a folder's weight files are not opened: its tensors then have their
 * shapes, but no file. */
lw_status lw_checkpoint_open(lw_checkpoint **out, const char *path, bool config_only);
void lw_checkpoint_close(lw_checkpoint *checkpoint);

const lw_config *lw_checkpoint_config(const lw_checkpoint *checkpoint);

/* A GGUF file's weights run as stored. */
bool lw_checkpoint_is_gguf(const lw_checkpoint *checkpoint);

/* Whether RoPE pairs are rows (2i, 2i + 1) of each query and key head, rather than (i, i + head_size / 2). */
bool lw_checkpoint_interleaves_pairs(const lw_checkpoint *checkpoint);

/* Never NULL. `layer` is ignored for roles that come once. In a tied model the head is the embedding. */
const lw_tensor *lw_checkpoint_tensor(const lw_checkpoint *checkpoint, lw_role role, size_t layer);

#endif
