#include <sched.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/array.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/select.h"
#include "support/unit.h"

static void a_message_is_one_line_and_can_be_extended(void **state)
{
    (void)state;
    lw_set_error("name\n%s", "\x1b[2J");
    lw_set_error("layer 3: %s", lw_last_error());
    assert_string_equal(lw_last_error(), "layer 3: name  [2J");
}

static void an_older_struct_keeps_the_newer_defaults(void **state)
{
    (void)state;
    typedef struct options {
        size_t size;
        uint64_t old_field;
        uint64_t new_field;
    } options;
    options defaults = {sizeof(options), 1, 2};
    options given = {offsetof(options, new_field), 10, 20};
    assert_ok(lw_read_options(&defaults, &given, "options"));
    assert_true(defaults.old_field == 10 && defaults.new_field == 2);

    defaults.old_field = 5;
    assert_ok(lw_write_info(&given, &defaults, "options"));
    assert_true(given.old_field == 5 && given.new_field == 20);

    given.size = 0;
    assert_fails(lw_read_options(&defaults, &given, "options"), LW_ERROR_ARGUMENT, "initialiser");
    given.size = sizeof(options) + 8;
    assert_fails(lw_read_options(&defaults, &given, "options"), LW_ERROR_ARGUMENT, "as new as the headers");
}

static void memory_that_the_machine_lacks_is_refused(void **state)
{
    (void)state;
    lw_pages pages;
    assert_fails(lw_pages_alloc(&pages, 2 * lw_available_memory(), "a test"), LW_ERROR_MEMORY, "for a test");
    assert_null(pages.data);
}

static void claimed_pages_are_resident(void **state)
{
    (void)state;
    const size_t bytes = 64 << 20;
    uint64_t before = lw_resident_bytes();
    lw_pages pages;
    assert_ok(lw_pages_claim(&pages, bytes, "a test"));
    assert_true(lw_resident_bytes() > before + bytes / 10 * 9);
    lw_pages_free(&pages);
}

static void default_threads_follow_the_affinity_mask(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_in_range(lw_usable_cores(), 1, (size_t)CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(lw_usable_cores(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static void selection_splits_at_the_wanted_rank(void **state)
{
    (void)state;
    uint64_t random = 2;
    uint64_t ranks[64];
    for (size_t count = 1; count <= LW_COUNT(ranks); count++) {
        for (size_t wanted = 0; wanted <= count; wanted++) {
            for (size_t i = 0; i < count; i++) {
                ranks[i] = lw_rank((float)(lw_random_next(&random) % 5) - 1, i);
            }
            lw_select_least(ranks, count, wanted);
            uint64_t present = 0;
            for (size_t i = 0; i < count; i++) {
                present |= UINT64_C(1) << lw_rank_index(ranks[i]);
                for (size_t j = wanted; i < wanted && j < count; j++) {
                    assert_true(ranks[i] < ranks[j]);
                }
            }
            assert_int_equal(__builtin_popcountll(present), count);
        }
    }
}

static void an_array_moves_seldom_and_outlives_a_failure(void **state)
{
    (void)state;
    size_t *items = NULL;
    size_t capacity = 0;
    assert_ok(LW_RESERVE(items, capacity, 0));
    assert_non_null(items);

    size_t growths = 0;
    for (size_t count = 0; count < 100000; count++) {
        size_t before = capacity;
        assert_ok(LW_RESERVE(items, capacity, count + 1));
        items[count] = count;
        growths += capacity != before;
    }
    assert_in_range(growths, 1, 30);

    assert_int_equal(LW_RESERVE(items, capacity, SIZE_MAX), LW_ERROR_MEMORY);
    assert_in_range(capacity, 100000, 200000);
    for (size_t i = 0; i < 100000; i++) {
        assert_int_equal(items[i], i);
    }
    free(items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_one_line_and_can_be_extended),
        cmocka_unit_test(an_older_struct_keeps_the_newer_defaults),
        cmocka_unit_test(memory_that_the_machine_lacks_is_refused),
        cmocka_unit_test(an_array_moves_seldom_and_outlives_a_failure),
        cmocka_unit_test(claimed_pages_are_resident),
        cmocka_unit_test(default_threads_follow_the_affinity_mask),
        cmocka_unit_test(selection_splits_at_the_wanted_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
