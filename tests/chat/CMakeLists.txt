lw_add_test(chat SOURCES test_chat.c USES lw_test_toy)
add_library(lw_test_talking STATIC talking.c)
target_link_libraries(lw_test_talking PUBLIC lw_chat lw_test_running)
foreach(name conversation passages question skimming whole)
  lw_add_test(${name} SOURCES test_${name}.c USES lw_test_talking)
endforeach()

add_executable(converse converse.c)
target_link_libraries(converse PRIVATE longwave_shared)
