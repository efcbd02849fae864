# find_package(Libav) gives PkgConfig::Libav: FFmpeg's libraries, which ship without a CMake package.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(Libav QUIET IMPORTED_TARGET GLOBAL libavformat>=59 libavcodec libavutil libswscale)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libav REQUIRED_VARS Libav_LINK_LIBRARIES
                                  REASON_FAILURE_MESSAGE "It needs pkg-config and the libraries of FFmpeg 5 or newer.")
