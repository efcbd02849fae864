find_package(PkgConfig REQUIRED)
pkg_check_modules(rsvg REQUIRED IMPORTED_TARGET librsvg-2.0>=2.46 cairo-pdf)

# `polyrope plot` runs this program, which must stay beside it.
add_executable(polyrope-plot)
polyrope_defaults(polyrope-plot)
polyrope_folders(polyrope-plot .)
set(borrowed ../pair_rows.cpp ../segments.cpp ../tensor_files.cpp ${PROJECT_SOURCE_DIR}/examples/demo/layer.cpp)
target_sources(polyrope-plot PRIVATE ${borrowed})
set_source_files_properties(${borrowed} PROPERTIES UNITY_GROUP _)  # the group of "."
target_compile_options(polyrope-plot PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(polyrope-plot PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(polyrope-plot PRIVATE polyrope_program polyrope::vlm OpenCV::imgproc PkgConfig::rsvg
                                            pugixml::pugixml)
polyrope_install_program(polyrope-plot)
