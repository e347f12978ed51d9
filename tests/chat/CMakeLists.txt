lw_add_test(chat SOURCES test_chat.c USES lw_test_toy)
add_library(lw_test_talking STATIC talking.c)
target_link_libraries(lw_test_talking PUBLIC lw_chat lw_test_running)
lw_add_test(conversation SOURCES test_conversation.c USES lw_test_talking)

add_executable(converse converse.c)
target_link_libraries(converse PRIVATE longwave_shared)
