polyrope_test_program(cli . nlohmann_json::nlohmann_json)
add_dependencies(test_cli polyrope)
target_compile_definitions(test_cli PRIVATE POLYROPE_PROGRAM="$<TARGET_FILE:polyrope>")
