set(kernels arguments.h weights.cl matmul.cl matrix.cl rows.cl delta.cl logits.cl)
list(TRANSFORM kernels PREPEND gpu/model/)
lw_add_gpu_program(lw_model_program FILES kernels/layout.h attention/terms.h gpu/kernels/input.h gpu/kernels/input.cl
                   gpu/kernels/select.cl ${kernels})
lw_add_layer(gpu_model
  SOURCES backend.c delta.c guide.c logits.c matmul.c prefill.c rows.c states.c
  USES lw_model_program lw_gpu_attention lw_pass)
if(TARGET lw_model)
  lw_add_layer(load SOURCES load.c USES lw_cpu lw_gpu_model lw_model)
endif()
