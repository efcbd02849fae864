find_package(GTest REQUIRED)
include(GoogleTest)

# One program for the tests of one folder, linked to the given libraries.
function(polyrope_test folder)
  string(MAKE_C_IDENTIFIER test_${folder} target)
  add_executable(${target})
  polyrope_defaults(${target})
  polyrope_folders(${target} ${folder})
  target_compile_options(${target} PRIVATE -O0)  # GoogleTest's macros are slow to optimise
  target_compile_definitions(${target} PRIVATE POLYROPE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE polyrope::core GTest::gmock_main ${ARGN})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt:print_suppressions=0:malloc_context_size=2)
endfunction()

include(core.cmake)

polyrope_test(image polyrope::modalities OpenCV::imgcodecs hwy::hwy ZLIB::ZLIB)

polyrope_test(cli nlohmann_json::nlohmann_json pugixml::pugixml)
add_dependencies(test_cli polyrope polyrope-plot)
target_compile_definitions(test_cli PRIVATE POLYROPE_PROGRAM="$<TARGET_FILE:polyrope>")

polyrope_test(examples)
add_dependencies(test_examples short_examples polyrope-demo)
target_compile_definitions(test_examples PRIVATE POLYROPE_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  POLYROPE_DEMO="$<TARGET_FILE:polyrope-demo>" POLYROPE_PHOTO="${PROJECT_SOURCE_DIR}/examples/cat.jpg")

add_test(NAME Install.BuildsAndRunsTheReadmesProgram
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                 -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/install/check.cmake)

if(POLYROPE_PYTHON)
  add_test(NAME Python COMMAND Python::Interpreter -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(Python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

if(POLYROPE_MPI)
  polyrope_test(mpi)
  add_dependencies(test_mpi example_sharded_video)
  target_compile_definitions(test_mpi PRIVATE POLYROPE_MPIRUN="${MPIEXEC_EXECUTABLE}"
                                              POLYROPE_SHARDED_VIDEO="$<TARGET_FILE:example_sharded_video>")
endif()

polyrope_test(text polyrope::modalities nlohmann_json::nlohmann_json)
polyrope_test(layout polyrope::modalities fmt::fmt)
polyrope_test(video polyrope::modalities OpenCV::imgcodecs OpenCV::videoio)

find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
polyrope_test(vlm polyrope::vlm OpenSSL::Crypto PkgConfig::httplib hwy::hwy nlohmann_json::nlohmann_json)
add_dependencies(test_vlm polyrope-vlm polyrope-measure)
target_include_directories(test_vlm PRIVATE ${PROJECT_SOURCE_DIR}/examples/vlm)
target_compile_definitions(test_vlm PRIVATE POLYROPE_VLM="$<TARGET_FILE:polyrope-vlm>"
                                            POLYROPE_MEASURE="$<TARGET_FILE:polyrope-measure>")

add_executable(time_stage benchmarks/stages.cpp)
polyrope_defaults(time_stage)
target_compile_options(time_stage PRIVATE $<$<CONFIG:Release>:-O1>)  # the work is done in the libraries
target_include_directories(time_stage PRIVATE ${PROJECT_SOURCE_DIR}/examples/vlm)
target_link_libraries(time_stage PRIVATE polyrope_program polyrope::vlm)
set_target_properties(time_stage PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# As a test, this replays the fuzzers' seeds. Linked to libFuzzer by fuzz/run, the same program is the fuzzer.
polyrope_test(fuzz polyrope::vlm ZLIB::ZLIB fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(test_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/modalities)
target_sources(test_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/segments.cpp)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cli/segments.cpp PROPERTIES UNITY_GROUP fuzz)
if(POLYROPE_LIBFUZZER)
  target_compile_options(test_fuzz PRIVATE -O1)
  target_link_options(test_fuzz PRIVATE -fsanitize=fuzzer)
endif()

# The code blocks of the README and the manual.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(check_docs Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/docs/check.py)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  add_test(NAME Docs.CommandsRun/${name} COMMAND ${check_docs} run ${page} ${PROJECT_BINARY_DIR})
endforeach()
add_test(NAME Docs.CppCompiles COMMAND_EXPAND_LISTS
         COMMAND ${check_docs} compile ${CMAKE_CXX_COMPILER} "-I$<JOIN:$<TARGET_PROPERTY:test_vlm,INCLUDE_DIRECTORIES>,;-I>")

# See sanitizers.cmake. The core does the arithmetic, which takes minutes without optimisation.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  target_compile_options(polyrope_core PRIVATE -O1)
endif()
