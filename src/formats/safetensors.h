/* Safetensors files of f32, f16 and bf16 tensors. */
#ifndef LW_FORMATS_SAFETENSORS_H
#define LW_FORMATS_SAFETENSORS_H

#include "formats/tensors.h"

enum {
    LW_SAFETENSORS_MAX_HEADER_BYTES = 16 << 20
};

/* Adds the file's tensors to a set, which is still to be finished. */
lw_status lw_safetensors_read(lw_tensors *set, const lw_file *file);

#endif
