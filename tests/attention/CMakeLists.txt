lw_add_test(attention_read SOURCES test_read.c rig.c USES lw_attention)
lw_add_test(attention_fold SOURCES test_fold.c rig.c USES lw_attention)
lw_add_test(attention_share SOURCES test_share.c rig.c USES lw_attention)
lw_add_test(attention_flat_state SOURCES test_flat_state.c rig.c USES lw_attention)
set_tests_properties(attention_read attention_share PROPERTIES LABELS threads)

# The same on the kernels that a CPU with no vector unit gets.
foreach(name attention_read attention_fold)
  add_test(NAME ${name}_plain COMMAND test_${name})
  set_tests_properties(${name}_plain PROPERTIES ENVIRONMENT LONGWAVE_KERNELS=plain)
endforeach()
