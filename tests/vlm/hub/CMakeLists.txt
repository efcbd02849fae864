find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

polyrope_test_program(hub . polyrope::vlm OpenSSL::Crypto PkgConfig::httplib nlohmann_json::nlohmann_json)
add_dependencies(test_hub polyrope-vlm)
target_compile_definitions(test_hub PRIVATE POLYROPE_VLM="$<TARGET_FILE:polyrope-vlm>")
