add_library(lw_test_deck STATIC deck.c seal.c)
target_link_libraries(lw_test_deck PUBLIC lw_tape lw_test_toy)

foreach(name lookup places tape tape_file words)
  lw_add_test(${name} SOURCES test_${name}.c USES lw_test_deck)
endforeach()
