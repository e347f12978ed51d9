/* A model on disk: its config, and its tensors by the part that they play. */
#ifndef LW_MODEL_LOAD_FILES_H
#define LW_MODEL_LOAD_FILES_H

#include "formats/gguf.h"
#include "model/role.h"

typedef struct lw_checkpoint lw_checkpoint;

/* `path` is a folder or a GGUF file. Every tensor that the config calls for is checked to be there, whole and
 * of the right shape. With `config_only`, a folder's weight files are not opened: its tensors then have their
 * shapes, but no file. */
lw_status lw_checkpoint_open(lw_checkpoint **out, const char *path, bool config_only);
void lw_checkpoint_close(lw_checkpoint *checkpoint);

const lw_config *lw_checkpoint_config(const lw_checkpoint *checkpoint);

/* A GGUF file's weights run as stored. */
bool lw_checkpoint_is_gguf(const lw_checkpoint *checkpoint);

/* NULL for a folder. */
const lw_gguf *lw_checkpoint_gguf(const lw_checkpoint *checkpoint);

/* Whether RoPE pairs are rows (2i, 2i + 1) of each query and key head, rather than (i, i + head_size / 2). */
bool lw_checkpoint_interleaves_pairs(const lw_checkpoint *checkpoint);

/* What must be added to a norm's stored weights to give its gain. */
float lw_checkpoint_gain_offset(const lw_checkpoint *checkpoint);

/* NULL only for a role that the model lacks. `layer` is ignored for roles that come once. In a tied model the
 * head is the embedding. */
const lw_tensor *lw_checkpoint_tensor(const lw_checkpoint *checkpoint, lw_role role, size_t layer);

#endif
