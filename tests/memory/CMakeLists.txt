# An object library, so that its malloc() is linked in place of the C library's or a sanitizer's.
add_library(lw_test_famine OBJECT famine.c sweep.c)
target_link_libraries(lw_test_famine PUBLIC lw_formats lw_test_support ${CMAKE_DL_LIBS})
target_link_options(lw_test_famine INTERFACE
  LINKER:--wrap=aligned_alloc,--wrap=reallocarray,--wrap=mmap,--wrap=munmap,--wrap=pthread_create,--wrap=pthread_join)
# It is called before a sanitizer has started.
set_source_files_properties(famine.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

lw_add_test(memory_text SOURCES test_text.c USES lw_test_famine lw_test_toy)
lw_add_test(memory_stream SOURCES test_stream.c USES lw_test_famine lw_test_running)
lw_add_test(memory_apps SOURCES test_apps.c USES lw_test_famine lw_server)
lw_add_test(memory_conversation SOURCES test_conversation.c USES lw_test_famine lw_test_talking)
