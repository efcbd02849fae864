polyrope_program(polyrope-measure main.cpp)
target_link_libraries(polyrope-measure PRIVATE polyrope::vlm)
polyrope_install_program(polyrope-measure)
