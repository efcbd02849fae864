# As a test, this replays the fuzzers' seeds. Linked to libFuzzer by fuzz/run, the same program is the fuzzer.
polyrope_test(fuzz FOLDERS . LIBRARIES polyrope_tools polyrope::vlm ZLIB::ZLIB)
target_include_directories(test_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/modalities)
if(POLYROPE_LIBFUZZER)
  target_compile_options(test_fuzz PRIVATE -O1)
  target_link_options(test_fuzz PRIVATE -fsanitize=fuzzer)
endif()
