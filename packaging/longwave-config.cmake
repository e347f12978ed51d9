# find_package(longwave) gives the shared library as longwave::longwave, and the static one as longwave::static.
include("${CMAKE_CURRENT_LIST_DIR}/longwave-targets.cmake")
