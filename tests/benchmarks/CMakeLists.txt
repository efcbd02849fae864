polyrope_program(time_stage EXCLUDE_FROM_ALL stages.cpp)  # stages.py builds it
target_link_libraries(time_stage PRIVATE polyrope::vlm)
set_target_properties(time_stage PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
