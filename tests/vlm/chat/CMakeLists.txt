polyrope_test_program(chat . polyrope::vlm OpenSSL::Crypto nlohmann_json::nlohmann_json)
