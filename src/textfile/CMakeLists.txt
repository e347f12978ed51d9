lw_add_layer(textfile SOURCES reader.c sniff.c text_file.c USES lw_base)
