# lw_add_layer(name SOURCES ... USES ...): the static library lw_<name>, for one folder of src/.
function(lw_add_layer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(lw_${name} STATIC ${ARG_SOURCES})
  target_include_directories(lw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lw_${name} PUBLIC ${ARG_USES})
endfunction()

# lw_add_test(name SOURCES ... USES ...): the cmocka program test_<name>.
function(lw_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${ARG_USES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
