lw_add_test(chat SOURCES test_chat.c USES lw_test_toy)
