add_library(lw_test_toy STATIC toy.c)
target_link_libraries(lw_test_toy PUBLIC lw_chat lw_test_support)

foreach(name encoder sentencepiece tokenizer)
  lw_add_test(${name} SOURCES test_${name}.c USES lw_test_toy)
endforeach()
