pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)

add_executable(longwave
  main.c arguments.c help.c options.c values.c
  bench.c chat.c info.c perplexity.c pull.c recall.c run.c serve.c tokenize.c
  conversation.c intake.c markup.c recalled.c reply.c standing.c trimmer.c turn.c
  actions.c journal.c paths.c snapshots.c steps.c timeline.c
  bound.c claim.c note.c session.c
  examiner.c filler.c keys.c quiz.c scores.c tasks.c
  download.c input.c lines.c load.c scorer.c supply.c
  console.c output.c signals.c wording.c)
target_link_libraries(longwave PRIVATE lw_app_common lw_server lw_stream lw_text lw_hub PkgConfig::LIBEDIT PkgConfig::JANSSON)
set_target_properties(longwave PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
