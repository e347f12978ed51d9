lw_add_layer(chat
  SOURCES checkpoint.c composer.c conversation.c events.c feeder.c frame.c journal.c keeping.c layout.c lock.c player.c prompt.c
          question.c render.c replies.c saved.c setup.c skimmer.c turns.c undo.c variables.c whole.c
          whole/aside.c whole/cases.c whole/pass.c whole/sieve.c whole/summary.c whole/walk.c
  USES lw_formats lw_stream lw_textfile lw_tokenizer)
