polyrope_test_program(vlm . polyrope::vlm hwy::hwy nlohmann_json::nlohmann_json)
add_dependencies(test_vlm polyrope-vlm)
target_compile_definitions(test_vlm PRIVATE POLYROPE_VLM="$<TARGET_FILE:polyrope-vlm>")
