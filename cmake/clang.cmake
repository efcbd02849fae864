# A toolchain file for clang: cmake -B build-clang --toolchain cmake/clang.cmake
# Left alone, clang takes the standard library of the distribution's GCC, which may be too old. This gives it that of g++.

set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
set(CMAKE_CXX_FLAGS_INIT --gcc-install-dir=${gcc_folder})

# Debian installs one version of LLVM's OpenMP at a time, and any will do. Its header is copied, since the others
# beside it belong to its own clang.
file(GLOB openmp_header /usr/lib/llvm-*/lib/clang/*/include/omp.h)
file(GLOB openmp_library /usr/lib/llvm-*/lib/libomp.so)
if(openmp_header AND openmp_library)
  file(COPY ${openmp_header} DESTINATION ${CMAKE_BINARY_DIR}/openmp)
  string(APPEND CMAKE_CXX_FLAGS_INIT " -idirafter ${CMAKE_BINARY_DIR}/openmp")
  list(GET openmp_library 0 openmp_library)
  cmake_path(GET openmp_library PARENT_PATH openmp_folder)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -L${openmp_folder})
endif()
