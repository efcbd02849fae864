polyrope_test_program(image . polyrope::modalities OpenCV::imgcodecs hwy::hwy ZLIB::ZLIB)
