option(LW_CUDA "Build the CUDA kernels, if nvcc is found" ON)
set(LW_CUDA_ARCHITECTURES "" CACHE STRING
    "Compute capabilities to compile for, rising; the last also as PTX. By default, each generation that nvcc knows")

add_subdirectory(runtime)

# lw_add_gpu_program(name FILES ...): the library `name`, with the lw_gpu_program of that name. The files
# are relative to src/, in the order in which they use each other.
function(lw_add_gpu_program name)
  cmake_parse_arguments(ARG "" "" "FILES" ${ARGN})
  set(files gpu/kernels/shared.h gpu/kernels/thin.h gpu/kernels/formulas.cl ${ARG_FILES})
  list(JOIN files "," joined)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/src/)
  set(script ${PROJECT_SOURCE_DIR}/src/gpu/program.cmake)
  add_custom_command(
    OUTPUT ${name}.cl
    COMMAND ${CMAKE_COMMAND} -DFILES=${joined} -DROOT=${PROJECT_SOURCE_DIR}/src -DSOURCE=${name}.cl -P ${script}
    DEPENDS ${script} ${files}
    VERBATIM)

  set(binary "")
  if(LW_NVCC)
    set(binary ${name}.fatbin)
    set(flags -x cu -std=c++17 -include stdint.h -fatbin --threads 0 -Xfatbin=-compress-all -diag-suppress=177
              -Xptxas=--warn-on-spills)
    if(LW_WERROR)
      list(APPEND flags -Werror=all-warnings)
    endif()
    foreach(capability IN LISTS LW_CUDA_CAPABILITIES)
      list(APPEND flags -gencode=arch=compute_${capability},code=sm_${capability})
      set(last ${capability})
    endforeach()
    add_custom_command(
      OUTPUT ${binary}
      COMMAND ${LW_NVCC} ${flags} -gencode=arch=compute_${last},code=compute_${last} ${name}.cl -o ${binary}
      DEPENDS ${name}.cl
      VERBATIM)
  endif()

  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DSOURCE=${name}.cl -DBINARY=${binary} -DOUTPUT=${name}.c -P ${script}
    DEPENDS ${name}.cl ${binary}
    VERBATIM)
  add_library(${name} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_link_libraries(${name} PRIVATE lw_device)
endfunction()

add_subdirectory(attention)
add_subdirectory(model)
add_subdirectory(operators)
add_subdirectory(field)
