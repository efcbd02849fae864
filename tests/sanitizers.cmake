# A toolchain file for AddressSanitizer and UBSan, under which the first finding ends the program:
#   cmake -B build-sanitize --toolchain tests/sanitizers.cmake
# It takes clang, whose UBSan also sees a double that does not fit an integer. The standard library's and Eigen's
# assertions are on.

include(${CMAKE_CURRENT_LIST_DIR}/../cmake/clang.cmake)
set(CMAKE_BUILD_TYPE Sanitize CACHE STRING "Build type")
set(POLYROPE_UNITY_BUILD ON CACHE BOOL "Compile each folder as one unit")
string(APPEND CMAKE_CXX_FLAGS_INIT " -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
string(APPEND CMAKE_C_FLAGS_INIT " -fsanitize=address,undefined -fno-sanitize-recover=all")
if(POLYROPE_LIBFUZZER)
  string(APPEND CMAKE_CXX_FLAGS_INIT " -fsanitize=fuzzer-no-link -O1 -gline-tables-only")
endif()
