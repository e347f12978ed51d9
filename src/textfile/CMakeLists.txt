lw_add_layer(textfile SOURCES place.c reader.c sniff.c spool.c text_file.c USES lw_base)
