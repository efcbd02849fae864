polyrope_test_program(chat . polyrope::vlm nlohmann_json::nlohmann_json)
