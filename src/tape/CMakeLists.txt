lw_add_layer(tape
  SOURCES candidates.c lookup.c matches.c question.c reel.c seams.c segment.c store.c tape.c words.c
  USES lw_text m)
