polyrope_program(polyrope-vlm)
polyrope_folders(polyrope-vlm .)
target_link_libraries(polyrope-vlm PRIVATE polyrope_requests)
polyrope_install_program(polyrope-vlm)
