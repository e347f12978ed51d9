pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)

add_subdirectory(page)

add_library(lw_server STATIC
  server.c listener.c connections.c routes.c relay.c respond.c half_close.c guard.c cache/tenant.c budget.c
  request.c messages.c
  job.c prepare.c engine/prefill.c choice.c logprobs.c wire.c
  dispatch.c errand.c faults.c forward.c health.c
  batcher.c queue.c watchdog.c monitor.c outbox.c cache/key.c cache/prefix_cache.c cache/disk_cache.c metrics.c)
target_link_libraries(lw_server PUBLIC lw_app_common lw_governor PRIVATE lw_page PkgConfig::CURL PkgConfig::MICROHTTPD PkgConfig::CRYPTO)
