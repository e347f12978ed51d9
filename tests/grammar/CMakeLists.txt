lw_add_test(reply SOURCES test_reply.c USES lw_grammar)
