# find_package(ImageLibraries) gives PkgConfig::ImageLibraries: the decoders of the image formats.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(ImageLibraries QUIET IMPORTED_TARGET GLOBAL
                    libjpeg libpng libwebp libwebpdemux libgif libheif>=1.15 libtiff-4>=4.5)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ImageLibraries REQUIRED_VARS ImageLibraries_LINK_LIBRARIES REASON_FAILURE_MESSAGE
  "It needs pkg-config, libjpeg-turbo, libpng, libwebp, giflib, libheif 1.15 and libtiff 4.5.")
