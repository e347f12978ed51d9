lw_add_layer(textfile SOURCES reader.c sniff.c USES lw_base)
