option(LW_FUZZ "Build the fuzzers (needs Clang, and sanitizers in CMAKE_C_FLAGS)" OFF)

# Each fuzzer, and how many inputs its test tries.
set(fuzzers config:4000 document:4000 gguf:4000 pdf_page:4000
            request:4000 safetensors:4000 schema:4000 state:2000 tape:2000 template:4000 tokenizer:4000)

add_library(lw_fuzz STATIC EXCLUDE_FROM_ALL fuzz.c mutate.c small_model.c use.c)
target_link_libraries(lw_fuzz PUBLIC lw_server lw_test_deck)

if(LW_FUZZ)
  # These layers guide the search. The arithmetic is checked too, but tracing it would only slow the search down.
  foreach(layer archive stored formats jinja textfile document tokenizer grammar tape model_files model stream chat server)
    target_compile_options(lw_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

foreach(row IN LISTS fuzzers)
  string(REPLACE ":" ";" row ${row})
  list(GET row 0 name)
  list(GET row 1 runs)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE lw_fuzz)
  if(LW_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:fuzz_${name}> ${runs})
    set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz)
  else()
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON) # so that the linters see it
  endif()
endforeach()
