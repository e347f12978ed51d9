lw_add_layer(operators SOURCES chunk.c frequencies.c glu.c pass.c rectify.c sweep.c taylor.c team.c torus_rope.c view.c wave.c USES lw_attention)
