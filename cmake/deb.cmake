# `cpack` in the build folder makes one .deb of all that `cmake --install` installs.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The polyrope project" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers and CMake package, and the programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)

# It depends on what its programs load, and on what find_package(polyrope) searches for.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
get_property(debian_packages GLOBAL PROPERTY polyrope_debian_packages)
list(JOIN debian_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
