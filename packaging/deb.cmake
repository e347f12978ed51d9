# The Debian package that `cpack` makes: all that is installed, under /usr.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_VENDOR Longwave)
set(CPACK_PACKAGE_CONTACT Longwave)
set(CPACK_PACKAGE_DESCRIPTION
    "Longwave runs LLaMA, Mistral, Gemma and Qwen models at a fixed speed, with no
retraining. It holds recent tokens exactly and folds older ones into cells.
This package has the program, with its server, and the C library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_policy.cmake)
set(CPACK_LW_STRIP ${CMAKE_STRIP})

# Packed as a whole, it would overwrite install_manifest.txt, which lists what a real installation left.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, poppler-utils")
# For --encoding, where libc6 lacks the modules, and for PDFs in Chinese, Japanese and Korean.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc-gconv-modules-extra, poppler-data")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS opencl-icd)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
