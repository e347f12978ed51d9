add_library(gpu_rig STATIC rig.c)
target_link_libraries(gpu_rig PUBLIC lw_device)

set(LW_CHECK_DEVICE opencl CACHE STRING "The device that the checks of the GPU kernels run on")
if(LW_CHECK_DEVICE MATCHES "^cuda" AND NOT LW_NVCC)
  message(FATAL_ERROR "The checks of ${LW_CHECK_DEVICE} need nvcc, from CUDA 12 or newer, and cuBLAS's headers")
endif()
find_library(LW_OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)
set(oclgrind OCL_ICD_VENDORS=${LW_OCLGRIND} OCLGRIND_DATA_RACES=1 OCLGRIND_LOCAL_MEM_SIZE=49152 OCLGRIND_MAX_ERRORS=3
    # Inlining leaves an LLVM intrinsic that Oclgrind 21.10 does not know.
    OCLGRIND_BUILD_OPTIONS=-Dalways_inline=noinline)

# add_gpu_check(name SOURCES ... USES ... CHECKS ...): the program check_<name>. Each of its checks is a test with
# the label `gpu`, and a smaller one under Oclgrind, whose findings do not change the exit status.
function(add_gpu_check name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;CHECKS" ${ARGN})
  add_executable(check_${name} ${ARG_SOURCES})
  target_link_libraries(check_${name} PRIVATE gpu_rig ${ARG_USES})
  foreach(check IN LISTS ARG_CHECKS)
    add_test(NAME gpu_${name}_${check} COMMAND check_${name} --device ${LW_CHECK_DEVICE} ${check})
    set_tests_properties(gpu_${name}_${check} PROPERTIES LABELS gpu)
    add_test(NAME oclgrind_${name}_${check} COMMAND check_${name} --small ${check})
    set_tests_properties(oclgrind_${name}_${check} PROPERTIES LABELS oclgrind ENVIRONMENT "${oclgrind}"
                         FAIL_REGULAR_EXPRESSION "Kernel: |OCLGRIND FATAL")
  endforeach()
endfunction()

lw_add_gpu_program(primitives_program FILES ../tests/gpu/primitives.h ../tests/gpu/primitives.cl)
add_gpu_check(runtime SOURCES check_runtime.c USES primitives_program CHECKS primitives replay memory failure)

add_gpu_check(attention SOURCES check_attention.c USES lw_gpu_attention CHECKS folding odd_heads wide_heads sliding pinned
              refusal operator unrotated)

add_library(random_model STATIC random_model.c)
target_include_directories(random_model INTERFACE .)
target_link_libraries(random_model PUBLIC lw_cpu lw_gpu_model)
add_gpu_check(model SOURCES check_model.c USES random_model CHECKS matmuls endings rows shortlist likeness guide steps)

if(LW_OPENCL_HEADERS AND NOT LW_GPU_CHECK_ONLY)
  add_library(losing_layer MODULE losing_layer.c)
  set_target_properties(losing_layer PROPERTIES C_VISIBILITY_PRESET default)
endif()

# The host's side of CUDA needs no GPU. The program is linked to a stand-in, which dlopen() then finds.
if(LW_NVCC)
  add_library(mock_cuda SHARED mock_cuda.c)
  set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY mock)
  target_include_directories(mock_cuda SYSTEM PUBLIC ${LW_CUDA_HEADERS})
  add_executable(check_cuda_host check_cuda_host.c)
  target_link_libraries(check_cuda_host PRIVATE gpu_rig mock_cuda)
  add_test(NAME cuda_host COMMAND check_cuda_host --device cuda)
  set_tests_properties(cuda_host PROPERTIES LABELS mock)
endif()

add_executable(bench_gpu ${PROJECT_SOURCE_DIR}/bench/gpu.c)
target_link_libraries(bench_gpu PRIVATE random_model)
add_subdirectory(operators)
