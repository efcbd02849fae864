find_package(PkgConfig REQUIRED)
pkg_check_modules(rsvg REQUIRED IMPORTED_TARGET librsvg-2.0>=2.46 cairo-pdf)

# `polyrope plot` runs this program, which must stay beside it.
polyrope_program(polyrope-plot)
polyrope_folders(polyrope-plot .)
target_link_libraries(polyrope-plot PRIVATE polyrope::vlm OpenCV::imgproc PkgConfig::rsvg pugixml::pugixml)
polyrope_install_program(polyrope-plot)
