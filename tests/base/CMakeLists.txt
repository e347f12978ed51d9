lw_add_test(base SOURCES test_base.c USES lw_base)
lw_add_test(cgroup SOURCES test_cgroup.c USES lw_base lw_test_support)
lw_add_test(pool SOURCES test_pool.c USES lw_base)
set_tests_properties(pool PROPERTIES LABELS threads)
