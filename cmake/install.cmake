# The installed package has a component for each library: core, modalities, ... Each builds on those before it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # a oneDNN outside the system's folders is found after installing too
set(polyrope_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/polyrope)

# find_package() for a library that a component links. The installed package repeats the search. After DEBIAN
# come the packages that provide it, for the error message and for the .deb.
macro(polyrope_needs component package)
  cmake_parse_arguments(polyrope_need "" "" DEBIAN ${ARGN})
  find_package(${package} ${polyrope_need_UNPARSED_ARGUMENTS})
  if(NOT ${package}_FOUND)
    list(JOIN polyrope_need_DEBIAN ", " polyrope_remedy)
    message(FATAL_ERROR "polyrope::${component} needs ${package}. On Debian, install: ${polyrope_remedy}")
  endif()
  set_property(GLOBAL APPEND PROPERTY polyrope_debian_packages ${polyrope_need_DEBIAN})
  string(JOIN " " polyrope_search ${package} ${polyrope_need_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND_STRING PROPERTY polyrope_${component}_needs "polyrope_find(${polyrope_search})\n")
endmacro()

# Installs the target polyrope_<component> as polyrope::<component>.
function(polyrope_install component)
  set(target polyrope_${component})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${component} INSTALL_RPATH $ORIGIN VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS ${target} EXPORT ${component}-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${component}-targets NAMESPACE polyrope:: DESTINATION ${polyrope_package_dir})

  get_property(needs GLOBAL PROPERTY polyrope_${component}_needs)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/package/${component}-needs.cmake CONTENT "${needs}")
  install(FILES ${PROJECT_BINARY_DIR}/package/${component}-needs.cmake DESTINATION ${polyrope_package_dir})
  set_property(GLOBAL APPEND PROPERTY polyrope_components ${component})
endfunction()

# Installs a program that finds shared libraries wherever the prefix is moved. A parent project gets no programs.
function(polyrope_install_program target)
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${target})
  endif()
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  endif()
endfunction()

# Installs the headers and what find_package(polyrope) reads. Call it after the last polyrope_install().
function(polyrope_install_package)
  get_property(components GLOBAL PROPERTY polyrope_components)
  set(package ${PROJECT_BINARY_DIR}/package/polyrope-config)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/polyrope-config.cmake.in ${package}.cmake @ONLY)
  write_basic_package_version_file(${package}-version.cmake COMPATIBILITY SameMinorVersion)
  file(GLOB find_modules ${PROJECT_SOURCE_DIR}/cmake/Find*.cmake)
  install(FILES ${package}.cmake ${package}-version.cmake ${find_modules} DESTINATION ${polyrope_package_dir})

  set(left_out "")
  if(POLYROPE_CORE_ONLY)
    file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/modality_headers.txt modality_headers REGEX "^[^#]")
    foreach(name IN LISTS modality_headers ITEMS vlm)
      list(APPEND left_out PATTERN ${name} EXCLUDE)
    endforeach()
  endif()
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE COMPONENT headers ${left_out})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
endfunction()
