find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

# The program test_<name>, for the tests of one folder, linked to the given libraries.
function(polyrope_test_program name folder)
  set(target test_${name})
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  add_executable(${target})
  polyrope_defaults(${target})
  polyrope_folders(${target} ${folder})
  target_compile_options(${target} PRIVATE -O0)  # GoogleTest's macros are slow to optimise
  target_compile_definitions(${target} PRIVATE POLYROPE_TEST_DATA="${tests}/data")
  target_include_directories(${target} PRIVATE ${tests} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE polyrope::core GTest::gmock_main ${ARGN})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT
    LSAN_OPTIONS=suppressions=${tests}/leaks.txt:print_suppressions=0:malloc_context_size=2)
endfunction()

# The same, named after its folder.
function(polyrope_test folder)
  string(MAKE_C_IDENTIFIER ${folder} name)
  polyrope_test_program(${name} ${folder} ${ARGN})
endfunction()

include(core.cmake)

foreach(area modalities/image modalities/layout modalities/text modalities/video vlm vlm/chat vlm/hub
             tools/polyrope tools/plot tools/vlm examples install structure docs fuzz benchmarks)
  add_subdirectory(${area})
endforeach()

if(POLYROPE_PYTHON)
  add_subdirectory(bindings/python)
endif()

# See sanitizers.cmake. The core does the arithmetic, which takes minutes without optimisation.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  target_compile_options(polyrope_core PRIVATE -O1)
endif()
