polyrope_program(time_stage stages.cpp)
target_link_libraries(time_stage PRIVATE polyrope::vlm)
set_target_properties(time_stage PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
