polyrope_test_program(vlm_programs . polyrope::vlm nlohmann_json::nlohmann_json)
add_dependencies(test_vlm_programs polyrope-vlm polyrope-measure)
target_compile_definitions(test_vlm_programs PRIVATE POLYROPE_VLM="$<TARGET_FILE:polyrope-vlm>"
                                                     POLYROPE_MEASURE="$<TARGET_FILE:polyrope-measure>")
