polyrope_test_program(layout . polyrope::modalities fmt::fmt)
