/* A few good models that have short names, and the one that is used if none is named. */
#ifndef LW_HUB_SHORT_NAMES_H
#define LW_HUB_SHORT_NAMES_H

#include "base/nearest.h"

#define LW_DEFAULT_MODEL "HuggingFaceTB/SmolLM2-360M-Instruct"
#define LW_ADVISED_MODEL "ibm-granite/granite-3.3-2b-instruct"
#define LW_MODEL_VARIABLE "LONGWAVE_MODEL"

typedef struct lw_known_model {
    const char *name;
    const char *repository;
    double download_gb;
    double memory_gb; /* the total that `longwave info` gives with default settings */
    double right;     /* the share of right answers that `longwave eval qa` measured on a book, or 0 */
    const char *suits;
} lw_known_model;

/* Ends with one whose name is NULL. */
extern const lw_known_model lw_known_models[];

/* By either of its names, in any case; or NULL. */
const lw_known_model *lw_find_known_model(const char *name);

/* The repository that a short name stands for. Any other text, and the name of a file or folder that exists,
 * is given back. */
const char *lw_full_model_name(const char *name);

void lw_offer_short_names(lw_nearest *nearest);

/* The value of LW_MODEL_VARIABLE, or NULL if it is unset or empty. */
const char *lw_own_default_model(void);

#endif
