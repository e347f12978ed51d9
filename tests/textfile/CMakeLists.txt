lw_add_test(reader SOURCES test_reader.c USES lw_textfile lw_test_support)
