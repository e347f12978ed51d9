/* The parts that a model's tensors play: their shapes, and what files call them. */
#ifndef LW_MODEL_ROLE_H
#define LW_MODEL_ROLE_H

#include "model/layer.h"

typedef enum lw_source {
    LW_SOURCE_FOLDER,
    LW_SOURCE_GGUF,
    LW_SOURCES
} lw_source;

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

    /* Only in models with the lw_extra that they belong to. */
    LW_ROLE_QUERY_BIAS,
    LW_ROLE_KEY_BIAS,
    LW_ROLE_VALUE_BIAS,
    LW_ROLE_OUTPUT_BIAS,
    LW_ROLE_GATE_BIAS,
    LW_ROLE_UP_BIAS,
    LW_ROLE_DOWN_BIAS,
    LW_ROLE_QUERY_NORM,
    LW_ROLE_KEY_NORM,
    LW_ROLE_OUTPUT_NORM,
    LW_ROLE_DOWN_NORM,
    LW_ROLE_OUTPUT_GATE,
    LW_ROLE_LAYER_SCALE,
    LW_ROLE_INPUT_GATE,
    LW_ROLE_INPUT_DOWN,
    LW_ROLE_INPUT_DOWN_NORM,

    /* Of a delta net, whose layer has none of attention's roles but the first norm. */
    LW_ROLE_DELTA_INPUT,
    LW_ROLE_DELTA_GATE,
    LW_ROLE_DELTA_BETA,
    LW_ROLE_DELTA_ALPHA,
    LW_ROLE_DELTA_FILTER,
    LW_ROLE_DELTA_BIAS,
    LW_ROLE_DELTA_RATE,
    LW_ROLE_DELTA_NORM,
    LW_ROLE_DELTA_OUTPUT,

    LW_LAYER_ROLES, /* those above come once a layer, those below once a model */
    LW_ROLE_EMBEDDING = LW_LAYER_ROLES,
    LW_ROLE_FINAL_NORM,
    LW_ROLE_INPUT_TABLE, /* of the layers' inputs, like the next two */
    LW_ROLE_INPUT_PROJECTION,
    LW_ROLE_INPUT_NORM,
    LW_ROLE_HEAD,
    LW_ROLES
} lw_role;

/* What a tensor's rows or columns run over. */
typedef enum lw_axis {
    LW_AXIS_ONE,
    LW_AXIS_HEAD,
    LW_AXIS_HIDDEN,
    LW_AXIS_QUERIES,
    LW_AXIS_KEYS, /* or values */
    LW_AXIS_FEED_FORWARD,
    LW_AXIS_VOCAB,
    LW_AXIS_DELTA_CHANNELS,
    LW_AXIS_DELTA_HEADS, /* of values, like the next two */
    LW_AXIS_DELTA_HEAD,
    LW_AXIS_DELTA_VALUES,
    LW_AXIS_TAPS,
    LW_AXIS_LAYER_INPUT,
    LW_AXIS_LAYER_INPUTS, /* of all the layers */
    LW_AXES
} lw_axis;

typedef enum lw_role_kind {
    LW_KIND_MATRIX, /* (outputs, inputs) */
    LW_KIND_NORM,   /* of a norm: one row */
    LW_KIND_BIAS,   /* one row */
    LW_KIND_VECTOR, /* one row that is neither of those */
    LW_KIND_FILTER  /* (channels, taps), which stays in f32 */
} lw_role_kind;

/* The layers that have a role. */
typedef enum lw_mixer {
    LW_MIXER_ANY,
    LW_MIXER_ATTENTION,
    LW_MIXER_OWN_KEYS, /* attention that shares no other layer's */
    LW_MIXER_DELTA
} lw_mixer;

typedef struct lw_role_traits {
    const char *names[LW_SOURCES]; /* without the prefix of the model or layer */
    lw_role_kind kind;
    lw_axis rows;
    lw_axis columns;
    unsigned extra; /* the lw_extra that it belongs to, or 0 if every model has it */
    bool rotated;   /* it makes what RoPE rotates */
    lw_mixer mixer;
} lw_role_traits;

const lw_role_traits *lw_role_traits_of(lw_role role);

/* Here and below, `layer` is 0 for a role that comes once a model. */
bool lw_has_role(const lw_config *config, lw_role role, size_t layer);
const char *lw_role_name(const lw_config *config, lw_role role, size_t layer, lw_source source);

/* A role may be only a part of the tensor that has its name. */
typedef struct lw_role_place {
    size_t first_row;
    size_t tensor_rows;
    size_t head_step; /* rows from one head to the next, if others lie between; or 0 */
} lw_role_place;

lw_role_place lw_role_place_in(const lw_config *config, lw_role role, size_t layer);

size_t lw_axis_length(const lw_config *config, lw_axis axis, size_t layer);

#endif
