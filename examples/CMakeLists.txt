add_custom_target(short_examples)

# Examples see the public headers only. The short ones land in build/examples.
function(polyrope_example name library)
  add_executable(example_${name} ${name}.cpp)
  add_dependencies(short_examples example_${name})
  polyrope_defaults(example_${name})
  target_link_libraries(example_${name} PRIVATE ${library})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                                                   RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

polyrope_example(text_only polyrope::core)
polyrope_example(image_and_text polyrope::modalities)
polyrope_example(custom_split polyrope::core)
polyrope_example(decode_after_image polyrope::core)
polyrope_example(streaming_video polyrope::core)
polyrope_example(gui_screenshot polyrope::modalities)
polyrope_example(ocr_page polyrope::modalities)

if(POLYROPE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)  # it uses the C interface
  find_package(MPI REQUIRED COMPONENTS CXX)
  polyrope_example(sharded_video "polyrope::core;MPI::MPI_CXX")
endif()
