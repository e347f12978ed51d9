lw_add_layer(tape
  SOURCES ring.c seams.c segment.c store.c tape.c words.c search/candidates.c search/lookup.c search/matches.c
          search/question.c
  USES lw_archive lw_tokenizer m)
