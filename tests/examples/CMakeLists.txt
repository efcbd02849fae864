polyrope_test_program(examples . polyrope::vlm nlohmann_json::nlohmann_json)
add_dependencies(test_examples short_examples polyrope-demo)
target_compile_definitions(test_examples PRIVATE POLYROPE_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  POLYROPE_DEMO="$<TARGET_FILE:polyrope-demo>" POLYROPE_PHOTO="${PROJECT_SOURCE_DIR}/examples/cat.jpg")

if(POLYROPE_MPI)
  polyrope_test(mpi)
  add_dependencies(test_mpi example_sharded_video)
  target_compile_definitions(test_mpi PRIVATE POLYROPE_MPIRUN="${MPIEXEC_EXECUTABLE}"
                                              POLYROPE_SHARDED_VIDEO="$<TARGET_FILE:example_sharded_video>")
endif()
