set(here gpu/operators)
lw_add_gpu_program(lw_pointwise_program FILES ${here}/layout.h ${here}/pointwise.h ${here}/items.cl
                   ${here}/angles.cl ${here}/glu.cl ${here}/rectify.cl ${here}/torus_rope.cl)
lw_add_gpu_program(lw_taylor_program FILES ${here}/layout.h ${here}/tile.h ${here}/taylor.h ${here}/items.cl
                   ${here}/tile.cl ${here}/taylor_arrays.cl ${here}/taylor.cl)
lw_add_layer(gpu_operators SOURCES glu.c parts.c rectify.c taylor.c torus_rope.c
             USES lw_operators lw_device lw_pointwise_program lw_taylor_program)
