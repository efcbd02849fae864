# The figures of `polyrope plot`, or without librsvg a stand-in that says so.
add_library(polyrope_plot STATIC EXCLUDE_FROM_ALL)
polyrope_defaults(polyrope_plot)
polyrope_build_lightly(polyrope_plot)
target_link_libraries(polyrope_plot PRIVATE polyrope_tools)

if(POLYROPE_PLOT)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(rsvg QUIET IMPORTED_TARGET GLOBAL librsvg-2.0>=2.46 cairo-pdf)
endif()

if(TARGET PkgConfig::rsvg)
  polyrope_folders(polyrope_plot .)
  target_link_libraries(polyrope_plot PRIVATE polyrope::vlm OpenCV::imgproc PkgConfig::rsvg pugixml::pugixml)
else()
  message(STATUS "Leaving out `polyrope plot`, which needs POLYROPE_PLOT and librsvg (on Debian, librsvg2-dev)")
  polyrope_folders(polyrope_plot absent)
endif()
