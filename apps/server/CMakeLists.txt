pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)

add_subdirectory(page)

add_library(lw_server STATIC
  api/anthropic.c api/anthropic_parse.c api/blocks.c api/dialect.c api/event.c api/messages.c api/ollama.c
  api/ollama_parse.c api/openai.c api/openai_parse.c api/parameters.c api/request.c api/responses.c
  api/responses_parse.c api/tokens.c
  cache/disk_cache.c cache/key.c cache/prefix_cache.c cache/tenant.c
  queue/budget.c queue/outbox.c queue/queue.c queue/task.c
  proxy/attempt.c proxy/protocol.c proxy/proxy.c
  engine/batcher.c engine/choice.c engine/engine.c engine/job.c engine/logprobs.c engine/models.c engine/prefill.c
  engine/prepare.c engine/tokenize.c engine/watchdog.c
  http/connections.c http/documents.c http/guard.c http/half_close.c http/health.c http/listener.c http/metrics.c
  http/relay.c http/respond.c http/routes.c http/server.c)
target_include_directories(lw_server PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(lw_server PUBLIC lw_chat lw_governor PRIVATE lw_document lw_page PkgConfig::CURL PkgConfig::MICROHTTPD PkgConfig::CRYPTO)
