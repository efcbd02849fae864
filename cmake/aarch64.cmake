# A toolchain file that cross-builds the core for 64-bit Arm with clang, and runs its tests under qemu-user:
#   .ci/arm-sysroot build-arm/sysroot && cmake -B build-arm --toolchain cmake/aarch64.cmake

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(POLYROPE_CORE_ONLY ON CACHE BOOL "The sysroot has only the core's libraries")
set(POLYROPE_SYSROOT ${CMAKE_BINARY_DIR}/sysroot CACHE PATH "What .ci/arm-sysroot made")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES POLYROPE_SYSROOT)

file(GLOB gcc_folder ${POLYROPE_SYSROOT}/gcc/lib/gcc/aarch64-*/*)
if(NOT gcc_folder)
  message(FATAL_ERROR "There are no Arm libraries. Run: .ci/arm-sysroot ${POLYROPE_SYSROOT}")
endif()

set(CMAKE_SYSROOT ${POLYROPE_SYSROOT})
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
  set(CMAKE_${language}_FLAGS_INIT
      "--gcc-install-dir=${gcc_folder} -idirafter ${CMAKE_SYSROOT}/usr/lib/llvm-22/lib/clang/22/include")  # omp.h
endforeach()
set(CMAKE_LINKER_TYPE LLD)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# The variable QEMU_CPU chooses the CPU.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT} -E LD_LIBRARY_PATH=${gcc_folder})
