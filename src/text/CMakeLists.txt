lw_add_layer(text SOURCES chat.c frame.c layout.c question.c USES lw_tokenizer)
