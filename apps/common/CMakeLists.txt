add_library(lw_app_common STATIC json_parts.c)
target_include_directories(lw_app_common PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(lw_app_common PUBLIC lw_chat PkgConfig::JANSSON)
