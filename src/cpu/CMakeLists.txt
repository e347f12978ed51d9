lw_add_layer(cpu SOURCES backend.c guide.c matmul.c shortlist.c states.c USES lw_pass)
