foreach(name config damage files)
  lw_add_test(model_${name} SOURCES test_${name}.c USES lw_model_files lw_test_support)
endforeach()
