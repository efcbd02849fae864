polyrope_test_program(text . polyrope::modalities nlohmann_json::nlohmann_json)
