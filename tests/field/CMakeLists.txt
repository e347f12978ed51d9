lw_add_test(field SOURCES test_field.c USES lw_field)
target_link_options(test_field PRIVATE LINKER:--wrap=aligned_alloc,--wrap=calloc,--wrap=malloc,--wrap=realloc)
set_tests_properties(field PROPERTIES LABELS threads)
