polyrope_program(polyrope-measure)
polyrope_folders(polyrope-measure .)
target_link_libraries(polyrope-measure PRIVATE polyrope::vlm PkgConfig::TextLibraries)
polyrope_install_program(polyrope-measure)
