/* A model's files: its config, and its tensors by the part that they play. */
#ifndef LW_MODEL_LOAD_FILES_H
#define LW_MODEL_LOAD_FILES_H

#include "formats/gguf.h"
#include "model/role.h"

typedef struct lw_model_files lw_model_files;

/* `path` is a folder or a GGUF file. Every tensor that the config calls for is checked to be there, whole and
 * of the right shape. With `config_only`, a folder's weight files are not opened: its tensors then have their
 * shapes, but no file. */
lw_status lw_model_files_open(lw_model_files **out, const char *path, bool config_only);
void lw_model_files_close(lw_model_files *files);

const lw_config *lw_model_files_config(const lw_model_files *files);

/* A GGUF file's weights run as stored. */
bool lw_model_files_is_gguf(const lw_model_files *files);

/* NULL for a folder. */
const lw_gguf *lw_model_files_gguf(const lw_model_files *files);

/* Whether RoPE pairs are rows (2i, 2i + 1) of each query and key head, rather than (i, i + head_size / 2). */
bool lw_model_files_interleaves_pairs(const lw_model_files *files);

/* What must be added to what is stored for a norm, to give its weight. */
float lw_model_files_norm_offset(const lw_model_files *files);

/* NULL only for a role that the model lacks. `layer` is ignored for roles that come once. In a tied model the
 * head is the embedding. */
const lw_tensor *lw_model_files_tensor(const lw_model_files *files, lw_role role, size_t layer);

#endif
