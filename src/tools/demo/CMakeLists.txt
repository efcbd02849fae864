polyrope_program(polyrope-demo)
polyrope_folders(polyrope-demo .)
target_compile_definitions(polyrope-demo PRIVATE POLYROPE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(polyrope-demo PRIVATE polyrope::vlm OpenCV::imgproc)
