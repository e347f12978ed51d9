lw_add_layer(guide SOURCES guide.c USES lw_kernels)
