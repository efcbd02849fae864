polyrope_test_program(video . polyrope::modalities OpenCV::imgcodecs)
