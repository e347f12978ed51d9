/* The little of XLA's foreign function interface that a handler needs.
 *
 * XLA's own header comes only with jaxlib, and a handler built with it is refused by every older jaxlib. This
 * binary layout is the same in all the versions below, so one build serves them all, and needs no JAX.
 * Structs that XLA owns stop at the last field that is used. tests/python/test_xla_layout.py checks each
 * field against the header of the jaxlib that is installed. */
#ifndef LW_PYTHON_XLA_H
#define LW_PYTHON_XLA_H

#include <longwave/common.h>

enum {
    XLA_MAJOR = 0,
    XLA_OLDEST_MINOR = 1,
    XLA_NEWEST_MINOR = 5,
    XLA_METADATA = 1,         /* a kind of extension */
    XLA_SCALAR = 3,           /* a kind of attribute */
    XLA_INVALID_ARGUMENT = 3, /* kinds of error */
    XLA_RESOURCE_EXHAUSTED = 8,
    XLA_INTERNAL = 13
};

typedef enum xla_type {
    XLA_PRED = 1,
    XLA_S32 = 4,
    XLA_S64 = 5,
    XLA_U8 = 6,
    XLA_F16 = 10,
    XLA_F32 = 11,
    XLA_F64 = 12,
    XLA_BF16 = 16
} xla_type;

/* Most structs start with this. */
typedef struct xla_head {
    size_t size;
    void *extension;
} xla_head;

typedef struct xla_version {
    xla_head head;
    int major;
    int minor;
} xla_version;

typedef struct xla_metadata {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

/* A frame with this extension asks for the handler's metadata, and for no work. */
typedef struct xla_query {
    size_t size;
    int kind;
    void *next;
    xla_metadata *metadata;
} xla_query;

typedef struct xla_failure {
    xla_head head;
    const char *message;
    int code;
} xla_failure;

/* Questions about a call on a GPU. */
typedef struct xla_stream_query {
    xla_head head;
    void *context;
    void *stream;
} xla_stream_query;

typedef struct xla_device_query {
    xla_head head;
    void *context;
    int32_t ordinal;
} xla_device_query;

/* Its functions return NULL, or an error. */
typedef struct xla_runtime {
    xla_head head;
    xla_version version;
    const void *internal;
    void *(*make_error)(xla_failure *failure);
    void (*unused[3])(void);
    void *(*get_stream)(xla_stream_query *query);
    void (*also_unused[12])(void);
    void *(*get_device)(xla_device_query *query);
} xla_runtime;

/* Dense, with the last axis contiguous. */
typedef struct xla_buffer {
    xla_head head;
    xla_type type;
    void *data;
    int64_t rank;
    const int64_t *shape;
} xla_buffer;

typedef struct xla_buffers {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_buffer *const *items;
} xla_buffers;

typedef struct xla_string {
    const char *bytes;
    size_t length;
} xla_string;

typedef struct xla_scalar {
    xla_type type;
    const void *value;
} xla_scalar;

typedef struct xla_attributes {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_string *const *names;
    const void *const *values;
} xla_attributes;

typedef struct xla_frame {
    xla_head head;
    const xla_runtime *runtime;
    void *context;
    int stage;
    xla_buffers inputs;
    xla_buffers outputs;
    xla_attributes attributes;
} xla_frame;

#endif
