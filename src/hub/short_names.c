#include "hub/short_names.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

const lw_known_model lw_known_models[] = {
    {"smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct", 0.3, 0.3, 0, "tests; the smallest machines"},
    {"smollm2-360m", LW_DEFAULT_MODEL, 0.7, 0.6, 0.47, "a first try on any machine"},
    {"smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, 2.8, 0, "chat; 4 GB of RAM"},
    {"granite", LW_ADVISED_MODEL, 5.1, 3.2, 0.78, "documents; 8 GB of RAM"},
    {"smollm3", "HuggingFaceTB/SmolLM3-3B", 6.2, 3.7, 0, "tools and thinking; 8 GB of RAM"},
    {0},
};

const lw_known_model *lw_find_known_model(const char *name)
{
    for (const lw_known_model *known = lw_known_models; known->name; known++) {
        if (strcasecmp(name, known->name) == 0 || strcasecmp(name, known->repository) == 0) {
            return known;
        }
    }
    return NULL;
}

const char *lw_full_model_name(const char *name)
{
    const lw_known_model *known = lw_find_known_model(name);
    return known && strcasecmp(name, known->name) == 0 && access(name, F_OK) != 0 ? known->repository : name;
}

void lw_offer_short_names(lw_nearest *nearest)
{
    for (const lw_known_model *known = lw_known_models; known->name; known++) {
        lw_nearest_offer(nearest, known->name);
    }
}

const char *lw_own_default_model(void)
{
    const char *name = getenv(LW_MODEL_VARIABLE);
    return name && *name ? name : NULL;
}
