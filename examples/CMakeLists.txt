# The examples use the public API alone. This folder is also a project of its own, on an installed polyrope:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples

if(NOT TARGET polyrope::core)
  cmake_minimum_required(VERSION 4.4)
  project(polyrope_examples C CXX)
  find_package(polyrope REQUIRED COMPONENTS modalities vlm)
endif()

add_custom_target(short_examples)

# Builds PATH.cpp into PATH in this folder's build folder, as the target example_<name>.
function(polyrope_example path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  add_executable(example_${name} ${path}.cpp)
  add_dependencies(short_examples example_${name})
  target_link_libraries(example_${name} PRIVATE ${ARGN})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                                                   RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  if(COMMAND polyrope_defaults)
    polyrope_defaults(example_${name})
    polyrope_build_lightly(example_${name})
  endif()
endfunction()

polyrope_example(text_only polyrope::core)
polyrope_example(image_and_text polyrope::modalities)
polyrope_example(custom_split polyrope::core)
polyrope_example(decode_after_image polyrope::core)
polyrope_example(streaming_video polyrope::core)
polyrope_example(gui_screenshot polyrope::modalities)
polyrope_example(ocr_page polyrope::modalities)

polyrope_example(vlm/ask_about_image polyrope::vlm)
polyrope_example(vlm/ask_about_video polyrope::vlm)
polyrope_example(vlm/screenshot_to_click polyrope::vlm)
polyrope_example(vlm/read_regions polyrope::vlm)
polyrope_example(vlm/change_axis_split polyrope::vlm)

# Builds NAME.c as strict C11, on the C API alone.
function(polyrope_c_example name)
  add_executable(example_${name} ${name}.c)
  add_dependencies(short_examples example_${name})
  target_link_libraries(example_${name} PRIVATE polyrope::c ${ARGN})
  target_compile_options(example_${name} PRIVATE -Wall -Wextra -pedantic-errors)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                                                   C_STANDARD 11 C_EXTENSIONS OFF)
endfunction()

polyrope_c_example(from_c)

# ggml is optional. Name its prefix in CMAKE_PREFIX_PATH.
find_path(GGML_HEADERS ggml-cpu.h)
find_library(GGML_BASE ggml-base)
find_library(GGML_CPU ggml-cpu)
if(GGML_HEADERS AND GGML_BASE AND GGML_CPU)
  polyrope_c_example(in_ggml ${GGML_CPU} ${GGML_BASE} m)
  target_include_directories(example_in_ggml SYSTEM PRIVATE ${GGML_HEADERS})
endif()

if(POLYROPE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)  # it uses the C interface
  find_package(MPI REQUIRED COMPONENTS CXX)
  polyrope_example(sharded_video polyrope::core MPI::MPI_CXX)
endif()
