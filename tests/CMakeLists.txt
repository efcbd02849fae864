find_package(GTest REQUIRED)
include(GoogleTest)

# GoogleTest's macros are slow to optimise.
polyrope_shared_headers(polyrope_test_headers OPTIONS -O0 $<$<CXX_COMPILER_ID:GNU>:-ffold-simple-inlines>
                        LIBRARIES GTest::gmock nlohmann_json::nlohmann_json
                        HEADERS <gmock/gmock.h> <nlohmann/json.hpp> <fstream> <random>)

# The oracle and its tensors do the tests' arithmetic, so they are optimised in every build type.
add_library(polyrope_oracle STATIC reference/attention.cpp support/tensor.cpp)
polyrope_defaults(polyrope_oracle)
set_target_properties(polyrope_oracle PROPERTIES UNITY_BUILD_MODE BATCH)
target_compile_options(polyrope_oracle PRIVATE -O1)
target_include_directories(polyrope_oracle PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(polyrope_oracle PUBLIC polyrope::core)

set(leaks LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt:print_suppressions=0:malloc_context_size=3)

# The program test_<name>, for the tests in FOLDERS. It links LIBRARIES, and is built after the PROGRAMS that it runs.
# In a unity build it is one unit, since GoogleTest's and Eigen's headers take longer to compile than most tests.
# CTest runs each test in a process of its own or, given SHARDS, in that many: loading the codecs takes a fifth of a second.
function(polyrope_test name)
  cmake_parse_arguments(test OPTIMISED SHARDS "FOLDERS;LIBRARIES;PROGRAMS" ${ARGN})
  set(target test_${name})
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  add_executable(${target})
  polyrope_defaults(${target})
  polyrope_folders(${target} ${test_FOLDERS})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(test_OPTIMISED)
    target_compile_options(${target} PRIVATE -O1)
  else()
    polyrope_use_headers(${target} polyrope_test_headers)
  endif()
  target_compile_definitions(${target} PRIVATE POLYROPE_TEST_DATA="${tests}/data")
  target_include_directories(${target} PRIVATE ${tests} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE polyrope_oracle GTest::gmock_main nlohmann_json::nlohmann_json ${test_LIBRARIES})
  if(test_PROGRAMS)
    add_dependencies(${target} ${test_PROGRAMS})
  endif()

  if(NOT test_SHARDS)
    gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT ${leaks})
    return()
  endif()
  math(EXPR last "${test_SHARDS} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}.Shard${shard} COMMAND ${target} --gtest_brief=1)
    set_tests_properties(${name}.Shard${shard} PROPERTIES COST 10
                         ENVIRONMENT "${leaks};GTEST_TOTAL_SHARDS=${test_SHARDS};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

polyrope_test(core FOLDERS base runtime rotary coordinates conventions bindings/c LIBRARIES polyrope::c)

# At -O0 these tests run twelve times as long.
polyrope_test(kernels OPTIMISED FOLDERS kernels attention cache linear LIBRARIES hwy::hwy OpenMP::OpenMP_CXX)
target_compile_definitions(test_kernels PRIVATE EIGEN_DONT_PARALLELIZE)
if(CMAKE_CROSSCOMPILING)
  include(under_qemu.cmake)
else()
  include(reruns.cmake)
endif()

if(POLYROPE_CORE_ONLY)
  return()
endif()
find_package(PkgConfig REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

polyrope_test(modalities SHARDS 2 FOLDERS modalities/image modalities/layout modalities/text modalities/video
              LIBRARIES polyrope::modalities OpenCV::imgcodecs fmt::fmt hwy::hwy ZLIB::ZLIB)

polyrope_test(vlm SHARDS 4 FOLDERS vlm vlm/chat vlm/hub tools/vlm examples
              LIBRARIES polyrope::vlm hwy::hwy OpenSSL::Crypto PkgConfig::httplib
              PROGRAMS polyrope-vlm polyrope-measure polyrope-demo short_examples)
target_compile_definitions(test_vlm PRIVATE
  POLYROPE_VLM="$<TARGET_FILE:polyrope-vlm>" POLYROPE_MEASURE="$<TARGET_FILE:polyrope-measure>"
  POLYROPE_DEMO="$<TARGET_FILE:polyrope-demo>" POLYROPE_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  POLYROPE_PHOTO="${PROJECT_SOURCE_DIR}/examples/cat.jpg")

polyrope_test(polyrope FOLDERS tools/polyrope LIBRARIES pugixml::pugixml PROGRAMS polyrope)
target_compile_definitions(test_polyrope PRIVATE POLYROPE_PROGRAM="$<TARGET_FILE:polyrope>")
if(TARGET PkgConfig::rsvg)
  polyrope_folders(test_polyrope tools/plot)
else()
  add_test(NAME Plot.SaysThatItWasNotBuilt COMMAND polyrope plot split --model qwen3-vl)
  set_tests_properties(Plot.SaysThatItWasNotBuilt PROPERTIES PASS_REGULAR_EXPRESSION "no plot command: install librsvg")
endif()

if(POLYROPE_MPI)
  polyrope_test(mpi FOLDERS examples/mpi PROGRAMS example_sharded_video)
  target_compile_definitions(test_mpi PRIVATE POLYROPE_MPIRUN="${MPIEXEC_EXECUTABLE}"
                                              POLYROPE_SHARDED_VIDEO="$<TARGET_FILE:example_sharded_video>")
endif()

if(TARGET polyrope-server)
  add_subdirectory(tools/server)
endif()

foreach(area install structure docs fuzz benchmarks)
  add_subdirectory(${area})
endforeach()

if(POLYROPE_PYTHON)
  add_subdirectory(bindings/python)
endif()

# See sanitizers.cmake. The core does the arithmetic, which takes minutes without optimisation.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  target_compile_options(polyrope_core PRIVATE -O1)
  target_compile_options(polyrope_core_kernels PRIVATE -O1)
  target_compile_options(test_kernels PRIVATE -fno-omit-frame-pointer)  # leaks.txt looks past its malloc
endif()
