/* The wave field from C: odd shapes with no byte to spare, threads, allocation and bad calls. tests/python
 * has the references for its values. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <longwave/rectifier.h>

#include "base/numbers.h"
#include "support/unit.h"

static atomic_size_t allocations;
static atomic_bool has_no_memory;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
#define COUNTED(name, parameters, arguments)                                                                 \
    void *__real_##name parameters;                                                                          \
    void *__wrap_##name parameters;                                                                          \
    void *__wrap_##name parameters                                                                           \
    {                                                                                                        \
        allocations++;                                                                                       \
        return has_no_memory ? NULL : __real_##name arguments;                                               \
    }
COUNTED(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNTED(malloc, (size_t bytes), (bytes))
COUNTED(calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(realloc, (void *block, size_t bytes), (block, bytes))
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    WEIGHTS,
    PLANE,
    SWIRL,
    MODES,
    POSITIONS,
    VALUES,
    PACKETS,
    VOCABULARY,
    HISTORY,
    ARRAYS,
    SAMPLES = 70
};

typedef struct scene {
    lw_field of[ARRAYS];
} scene;

static scene make_scene(size_t rows, size_t points)
{
    const size_t shapes[ARRAYS][2] = {[WEIGHTS] = {rows, points},     [PLANE] = {2 * rows, points},
                                      [SWIRL] = {rows, points},       [MODES] = {rows, lw_min(points, 70)},
                                      [POSITIONS] = {1, SAMPLES},     [VALUES] = {SAMPLES, 2 * rows},
                                      [PACKETS] = {2 * rows, points}, [VOCABULARY] = {SAMPLES, points},
                                      [HISTORY] = {8, points + 1}};
    scene s;
    uint64_t random = points;
    for (size_t i = 0; i < ARRAYS; i++) {
        size_t count = shapes[i][0] * shapes[i][1];
        s.of[i] = (lw_field){malloc(count * sizeof(float)), shapes[i][0], shapes[i][1], shapes[i][1]};
        for (size_t j = 0; j < count; j++) {
            float value = (float)(6 * lw_random_unit(&random) - 3);
            s.of[i].data[j] = i == PACKETS && value > 2.5F ? NAN : value;
        }
    }
    return s;
}

static lw_packets packets_of(const lw_field *field, size_t batch)
{
    size_t length = field->channels / batch;
    return (lw_packets){field->data,
                        LW_FLOAT32,
                        batch,
                        length,
                        field->points,
                        (ptrdiff_t)(length * field->stride),
                        (ptrdiff_t)field->stride};
}

static void run_all(const scene *s, size_t threads)
{
    const lw_field *of = s->of;
    lw_samples samples = {of[POSITIONS].data, of[VALUES].data, SAMPLES, of[VALUES].stride};
    lw_field_step_options options = LW_FIELD_STEP_OPTIONS_INIT;
    options.rule.taper = 0.5F;
    options.dt = 1e-3F;
    options.threads = threads;
    assert_ok(lw_field_step(&of[WEIGHTS], &of[PLANE], &of[SWIRL], &samples, &options));
    assert_ok(lw_field_flatten_skew(&of[PLANE], threads));
    assert_ok(lw_field_project(&of[MODES], &of[WEIGHTS], threads));
    assert_ok(lw_field_reconstruct(&of[WEIGHTS], &of[MODES], threads));
    if (of[SWIRL].points >= 8) {
        lw_token ids[SAMPLES];
        lw_field_codec codec = {1, 4, 2};
        assert_ok(lw_field_decode(ids, &of[SWIRL], &codec, threads));
        assert_ok(lw_field_encode(&of[SWIRL], ids, &codec, threads));
    }

    lw_packets packets = packets_of(&of[PACKETS], 2);
    lw_packets vocabulary = packets_of(&of[VOCABULARY], 1);
    lw_rectifier rectifier = LW_RECTIFIER_INIT;
    rectifier.vocabulary = &vocabulary;
    rectifier.fill = LW_FILL_SPLAT;
    rectifier.flatten_skew = true;
    rectifier.grid_points = packets.width + 3;
    rectifier.threads = threads;
    lw_repairs repairs = {0};
    size_t before = 0;
    size_t after = 0;
    assert_ok(lw_rectifier_scan(&before, &packets, NULL));
    assert_ok(lw_rectifier_apply(&packets, &repairs, NULL, of[HISTORY].data, &rectifier));
    assert_ok(lw_rectifier_scan(&after, &packets, NULL));
    assert_true(repairs.rows == before && after == 0);
}

static void compare_and_free(const scene *one, const scene *other)
{
    for (size_t i = 0; i < ARRAYS; i++) {
        assert_memory_equal(one->of[i].data, other->of[i].data,
                            one->of[i].channels * one->of[i].points * sizeof(float));
        free(one->of[i].data);
        free(other->of[i].data);
    }
}

static void any_shape_gives_the_same_bits_on_any_threads_with_no_allocation(void **state)
{
    (void)state;
    static const size_t shapes[][2] = {{SAMPLES, 1024}, {1, 1}, {3, 2}, {2, 15}, {5, 33}, {SAMPLES, 1031}};
    for (size_t i = 0; i < LW_COUNT(shapes); i++) {
        scene one = make_scene(shapes[i][0], shapes[i][1]);
        scene three = make_scene(shapes[i][0], shapes[i][1]);
        size_t before = allocations;
        run_all(&one, 1);
        run_all(&three, 3);
        assert_int_equal(allocations > before, i == 0); /* the first call starts the threads */
        compare_and_free(&one, &three);
    }
}

static void a_call_that_cannot_start_threads_does_without(void **state)
{
    (void)state;
    scene one = make_scene(SAMPLES, 1024);
    scene starved = make_scene(SAMPLES, 1024);
    run_all(&one, 1);
    size_t before = allocations;
    has_no_memory = true;
    run_all(&starved, 2);
    has_no_memory = false;
    assert_true(allocations > before);
    compare_and_free(&one, &starved);
}

static void bad_calls_are_explained(void **state)
{
    (void)state;
    float data[8] = {0};
    lw_field field = {data, 2, 4, 4};
    assert_fails(lw_field_flatten_skew(NULL, 0), LW_ERROR_ARGUMENT, "field is empty");
    assert_fails(lw_field_flatten_skew(&(lw_field){data, 2, 4, 3}, 0), LW_ERROR_ARGUMENT, "overlap");
    assert_fails(lw_field_splat(&field, NULL, &(lw_samples){data, data, 0, 2}, 1, 0), LW_ERROR_ARGUMENT,
                 "empty");
    assert_fails(lw_field_splat(&field, NULL, &(lw_samples){data, data, 1, 2}, NAN, 0), LW_ERROR_ARGUMENT,
                 "sigma must be finite");
    assert_fails(lw_field_viscous_step(&field, -1, 1, 0), LW_ERROR_ARGUMENT, "viscosity");
    assert_fails(lw_field_vorticity(&field, &field, 0), LW_ERROR_ARGUMENT, "plane must have 4 channels");
    assert_fails(lw_field_update(&field, &field, &(lw_field_rule){1, INFINITY, 0}, 0), LW_ERROR_ARGUMENT,
                 "rate");
    assert_fails(lw_field_encode(&field, (lw_token[]){0, -1}, &(lw_field_codec){1, 2, 2}, 0),
                 LW_ERROR_ARGUMENT, "-1 at index 1");
    assert_fails(lw_field_encode(&field, (lw_token[]){0, 1}, &(lw_field_codec){1, 3, 2}, 0),
                 LW_ERROR_ARGUMENT, "too small");
    lw_packets packets = packets_of(&field, 1);
    assert_fails(lw_rectifier_apply(&packets, NULL, NULL, NULL, &(lw_rectifier){0}), LW_ERROR_ARGUMENT,
                 "initialiser");
    packets.length = 0;
    assert_fails(lw_rectifier_calibrate(data, &packets), LW_ERROR_ARGUMENT, "packets is empty");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_gives_the_same_bits_on_any_threads_with_no_allocation),
        cmocka_unit_test(a_call_that_cannot_start_threads_does_without),
        cmocka_unit_test(bad_calls_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
