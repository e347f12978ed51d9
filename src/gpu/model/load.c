/* lw_model_load() is here because it must know every back end. */
#include "base/api.h"
#include "base/error.h"
#include "cpu/cpu.h"
#include "gpu/model/backend.h"
#include "model/model.h"

lw_status lw_backend_kind_of(const lw_backend_kind **out, const char *device)
{
    bool is_cpu = !device || strcmp(device, "cpu") == 0;
    *out = is_cpu ? &lw_cpu_backend : &lw_gpu_backend;
    return is_cpu ? LW_OK : lw_gpu_check_name(device);
}

lw_status lw_model_load(lw_model **out, const char *path, const lw_model_options *options)
{
    *out = NULL;
    lw_model_options chosen = LW_MODEL_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_model_options"));
    const lw_backend_kind *kind = NULL;
    LW_TRY(lw_backend_kind_of(&kind, chosen.device));
    return lw_model_load_shard(out, path, options, NULL, kind);
}
