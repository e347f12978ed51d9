pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)

# What the Python package shares with the program. Each has its own console.h and signals.h functions.
add_library(lw_conversation STATIC
  arguments.c names.c options.c tasks.c values.c
  conversation.c intake.c markup.c recalled.c standing.c trimmer.c turn.c
  journal.c snapshots.c timeline.c
  bound.c claim.c note.c partial.c session.c
  download.c input.c load.c output.c wording.c)
target_include_directories(lw_conversation INTERFACE .)
target_link_libraries(lw_conversation PUBLIC lw_app_common lw_stream lw_text lw_hub)

# All of the program but main(), which apps/manual has its own of.
add_library(lw_commands OBJECT
  command.c help.c
  bench.c chat.c info.c perplexity.c pull.c recall.c run.c serve.c tokenize.c
  actions.c each.c paths.c ranks.c reply.c steps.c workers.c
  examiner.c filler.c keys.c quiz.c scores.c
  lines.c scorer.c supply.c
  console.c piped.c signals.c warnings.c)
target_link_libraries(lw_commands PUBLIC lw_conversation PRIVATE lw_cluster lw_server PkgConfig::LIBEDIT)

add_executable(longwave main.c)
target_link_libraries(longwave PRIVATE lw_commands)
set_target_properties(longwave PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
