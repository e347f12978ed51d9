set(kernels arguments.h state.cl take.cl scan.cl join.cl cells.cl plan.cl fold.cl stage.cl)
list(TRANSFORM kernels PREPEND gpu/attention/)
lw_add_gpu_program(lw_attention_program FILES kernels/layout.h attention/terms.h attention/fold/trade.h
                   gpu/kernels/input.h gpu/kernels/input.cl gpu/kernels/select.cl ${kernels})
lw_add_layer(gpu_attention SOURCES operator.c read.c settle.c shape.c USES lw_attention_program lw_device lw_operators)
