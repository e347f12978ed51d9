# The one library that the Python package loads: the public C API, and the LW_API functions of native/.
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(longwave_python MODULE ${sources} $<TARGET_OBJECTS:lw_base> $<TARGET_OBJECTS:lw_textfile> $<TARGET_OBJECTS:lw_chat>
            $<TARGET_OBJECTS:lw_tokenizer> $<TARGET_OBJECTS:lw_model> $<TARGET_OBJECTS:lw_stream>
            $<TARGET_OBJECTS:lw_field>)
target_link_libraries(longwave_python PRIVATE lw_document lw_hub lw_gpu_attention lw_gpu_operators lw_gpu_field)
if(NOT CMAKE_C_FLAGS MATCHES -fsanitize) # Clang leaves a sanitizer's functions for the program to bring
  target_link_options(longwave_python PRIVATE LINKER:--no-undefined)
endif()

if(SKBUILD)
  install(TARGETS longwave_python DESTINATION longwave)
  install(TARGETS longwave DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
