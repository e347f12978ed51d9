#include "model/families/family.h"

#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"

static const lw_family *const families[] = {
    &lw_llama,
    &lw_mistral,
    &lw_ministral3,
    &lw_mistral3,
    &lw_gemma,
    &lw_gemma2,
    &lw_gemma3,
    &lw_gemma3_multimodal,
    &lw_gemma4,
    &lw_gemma4_multimodal,
    &lw_gemma4_unified,
    &lw_qwen2,
    &lw_qwen3,
    &lw_qwen2_5_vl,
    &lw_qwen2_5_vl_of_ollama,
    &lw_qwen3_vl,
    &lw_qwen35,
    &lw_qwen35_multimodal,
    &lw_smollm3,
    &lw_granite,
    &lw_phi3,
};

lw_status lw_family_find(const lw_family **out, lw_source source, const char *name, const char *file)
{
    char known[LW_ERROR_BYTES / 2] = "";
    for (size_t i = 0; i < LW_COUNT(families); i++) {
        const char *candidate = families[i]->names[source];
        if (!candidate) {
            continue;
        }
        if (strcmp(candidate, name) == 0) {
            *out = families[i];
            return LW_OK;
        }
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", used > 0 ? ", " : "", candidate);
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the architecture \"%s\" is not supported; Longwave runs: %s",
                   file, name, known);
}
