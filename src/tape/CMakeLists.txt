lw_add_layer(tape
  SOURCES candidates.c lookup.c matches.c question.c reel.c seams.c segment.c store.c tape.c transcript.c words.c
  USES lw_archive lw_text m)
