# libpolyrope.so holds the core and exports only the C API, so nothing of C++, Eigen or fmt meets the host's.
add_library(polyrope_c SHARED)
add_library(polyrope::c ALIAS polyrope_c)
polyrope_defaults(polyrope_c)
polyrope_folders(polyrope_c .)
polyrope_install(c)
target_compile_options(polyrope_c PRIVATE $<$<CONFIG:Release>:-O1>)
# The soname changes only when a program built for the last one would break.
set_target_properties(polyrope_c PROPERTIES OUTPUT_NAME polyrope SOVERSION 0 CXX_VISIBILITY_PRESET hidden
                                            INTERFACE_COMPILE_FEATURES c_std_11)
target_link_options(polyrope_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(polyrope_c PRIVATE POLYROPE_VERSION="${PROJECT_VERSION}")
target_include_directories(polyrope_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                      PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_c PRIVATE $<BUILD_LOCAL_INTERFACE:polyrope::core> $<BUILD_LOCAL_INTERFACE:fmt::fmt>)

file(RELATIVE_PATH libraries_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(polyrope.pc.in polyrope.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/polyrope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
