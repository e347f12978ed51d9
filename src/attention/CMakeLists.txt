lw_add_layer(attention SOURCES carried.c cells.c engine.c fold.c plan.c read.c rope.c scan.c settle.c share.c state.c
             stored.c USES lw_archive lw_kernels)
