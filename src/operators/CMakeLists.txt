lw_add_layer(operators SOURCES chunk.c glu.c pass.c rectify.c sweep.c taylor.c team.c torus_rope.c view.c USES lw_attention)
