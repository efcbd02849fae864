polyrope_test_program(plot . nlohmann_json::nlohmann_json pugixml::pugixml)
add_dependencies(test_plot polyrope polyrope-plot)
target_compile_definitions(test_plot PRIVATE POLYROPE_PROGRAM="$<TARGET_FILE:polyrope>")
