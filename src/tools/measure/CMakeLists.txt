polyrope_program(polyrope-measure)
polyrope_folders(polyrope-measure .)
target_link_libraries(polyrope-measure PRIVATE polyrope::vlm)
polyrope_install_program(polyrope-measure)
