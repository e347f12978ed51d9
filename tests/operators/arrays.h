/* Random arrays in random layouts, and derivatives by finite differences. */
#ifndef LW_TESTS_ARRAYS_H
#define LW_TESTS_ARRAYS_H

#include "operators/operators.h"

/* `values` has what the view held when it was made, in row-major order. */
typedef struct array {
    lw_view view;
    size_t count;
    double *values;
    void *memory;
} array;

/* From low to high, both included. */
size_t pick(size_t low, size_t high);

/* Floats in [-1, 1], or zeros and ones. The axes lie in any order, some backwards and some with gaps. */
array *make_array(lw_item item, size_t rank, const size_t *shape);
array *array_like(const array *other);
#define ARRAY(item, ...)                                                                                     \
    make_array(item, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), (size_t[]){__VA_ARGS__})

/* Frees every array. It has the form of a cmocka teardown. */
int free_arrays(void **state);

double item_at(const array *a, size_t index);
void set_item(array *a, size_t index, double value);

/* Within `tolerance` times the largest of `wanted`, or times 1 if that is more. */
void assert_near(const array *got, const double *wanted, double tolerance);
void assert_same(const array *a, const array *b);

/* The sum of weights->values times `values`. */
double weighted_sum(const array *weights, const double *values);

/* Some items of `gradient` are the derivatives of `loss` in input->values. */
void assert_gradient(const array *gradient, array *input, double (*loss)(const void *), const void *context);

#endif
