# find_package(TextLibraries) gives PkgConfig::TextLibraries: PCRE2 and utf8proc, which Debian ships without
# CMake packages.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(TextLibraries QUIET IMPORTED_TARGET GLOBAL libpcre2-8 libutf8proc)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(TextLibraries REQUIRED_VARS TextLibraries_LINK_LIBRARIES
                                  REASON_FAILURE_MESSAGE "It needs pkg-config, PCRE2 and utf8proc.")
