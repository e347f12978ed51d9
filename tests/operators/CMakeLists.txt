lw_add_test(operators_taylor SOURCES test_taylor.c arrays.c USES lw_operators)
lw_add_test(operators_rows SOURCES test_rows.c arrays.c USES lw_operators)
lw_add_test(operators_threads SOURCES test_threads.c arrays.c USES lw_operators)
set_tests_properties(operators_threads PROPERTIES LABELS threads)
