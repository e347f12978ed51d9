/* Safetensors files of f32, f16 and bf16 tensors, and the set of them that a model folder has. */
#ifndef LW_FORMATS_SAFETENSORS_H
#define LW_FORMATS_SAFETENSORS_H

#include "formats/splits.h"
#include "formats/tensors.h"

enum {
    LW_SAFETENSORS_MAX_HEADER_BYTES = 16 << 20,
    LW_MAX_INDEX_BYTES = 16 << 20
};

#define LW_WEIGHTS_FILE "model.safetensors"
#define LW_INDEX_FILE "model.safetensors.index.json"
#define LW_SPLIT_PATTERN "model-*-of-*.safetensors"

typedef struct lw_safetensors {
    lw_file *files[LW_MAX_SPLITS];
    size_t count;
} lw_safetensors;

/* Opens the files that model.safetensors.index.json names; failing that, model.safetensors; failing that,
 * model-*-of-*.safetensors. Fills the empty set `tensors`. A folder with none of these gives no files.
 *
 * A model.safetensors beside splits is refused, unless it is one of them. Beside only their index, it counts.
 */
lw_status lw_safetensors_open(lw_safetensors *out, lw_tensors *tensors, const char *folder);
void lw_safetensors_close(lw_safetensors *splits);

#endif
