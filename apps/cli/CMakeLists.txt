pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)

# All of the program but main(), which apps/manual has its own of.
add_library(lw_commands OBJECT
  args/arguments.c args/options.c args/values.c args/help.c args/names.c args/state_names.c
  term/console.c term/output.c term/signals.c term/wording.c term/lines.c term/paths.c
  setup/load.c setup/input.c setup/ranks.c setup/workers.c
  chat/session.c chat/reply.c chat/recalled.c
  commands/run.c commands/chat.c commands/serve.c commands/pull.c commands/info.c commands/tokenize.c commands/bench.c
  commands/extract.c commands/info_state.c commands/list.c commands/rm.c
  eval/perplexity.c eval/recall.c eval/tasks.c eval/keys.c eval/quiz.c eval/filler.c eval/scores.c
  eval/qa.c eval/questions.c eval/marks.c eval/bm25.c eval/words.c
  command.c)
target_link_libraries(lw_commands PUBLIC lw_document lw_hub lw_server PRIVATE lw_cluster PkgConfig::LIBEDIT PkgConfig::UTF8PROC stemmer)

add_executable(longwave main.c)
target_link_libraries(longwave PRIVATE lw_commands)
set_target_properties(longwave PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
