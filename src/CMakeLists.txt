polyrope_needs(core Eigen3 3.4 NO_MODULE DEBIAN libeigen3-dev)
polyrope_needs(core dnnl CONFIG DEBIAN libdnnl-dev ocl-icd-opencl-dev)
polyrope_needs(core fmt DEBIAN libfmt-dev)
polyrope_needs(core hwy CONFIG DEBIAN libhwy-dev)
polyrope_needs(core nlohmann_json 3.11 DEBIAN nlohmann-json3-dev)
polyrope_needs(core OpenMP COMPONENTS CXX DEBIAN "g++ | libomp-dev")
polyrope_needs(core TBB 2021 CONFIG DEBIAN libtbb-dev)
polyrope_needs(core ZLIB DEBIAN zlib1g-dev)

add_library(polyrope_core)
add_library(polyrope::core ALIAS polyrope_core)
polyrope_install(core)
polyrope_defaults(polyrope_core)
polyrope_folders(polyrope_core base runtime rotary coordinates attention attention/modifiers cache linear)

target_compile_options(polyrope_core PRIVATE $<$<CONFIG:Release>:-O2>)  # it builds faster than -O3
polyrope_precompile(polyrope_core <Eigen/Core> <fmt/core.h> <filesystem> <memory_resource>)

# For polyrope_build_lightly(), here and in the layers above.
polyrope_shared_headers(polyrope_headers OPTIONS $<$<CONFIG:Release>:-O1> LIBRARIES fmt::fmt nlohmann_json::nlohmann_json
                        HEADERS <fmt/ranges.h> <nlohmann/json.hpp> <chrono> <fstream> <iostream> <random> <ranges>)

# Conventions are mostly the reading of JSON, which -O1 builds in under half the time.
add_library(polyrope_core_conventions OBJECT)
target_sources(polyrope_core PRIVATE $<TARGET_OBJECTS:polyrope_core_conventions>)
polyrope_defaults(polyrope_core_conventions)
polyrope_folders(polyrope_core_conventions conventions)
polyrope_build_lightly(polyrope_core_conventions)
target_compile_definitions(polyrope_core_conventions PRIVATE EIGEN_MAX_ALIGN_BYTES=64)
target_include_directories(polyrope_core_conventions PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(polyrope_core_conventions PRIVATE Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json)

# The kernels are a target of their own, since they have other flags and other headers.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cpp)
add_library(polyrope_core_kernels OBJECT ${kernels})
target_sources(polyrope_core PRIVATE $<TARGET_OBJECTS:polyrope_core_kernels>)
polyrope_defaults(polyrope_core_kernels)
polyrope_compile_alone(polyrope_core_kernels ${kernels})
target_include_directories(polyrope_core_kernels PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(polyrope_core_kernels PRIVATE DNNL::dnnl Eigen3::Eigen fmt::fmt hwy::hwy OpenMP::OpenMP_CXX)
polyrope_precompile(polyrope_core_kernels <algorithm> <atomic> <cmath> <functional> <memory> <optional> <span> <string>
                                          <vector> $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:<immintrin.h$<ANGLE-R>>)
# CPUs older than AVX2 get the plain loops. The kernels keep vectors in arrays, which needs them sized.
set(unused_targets HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)
target_compile_definitions(polyrope_core_kernels PRIVATE "HWY_DISABLED_TARGETS=(${unused_targets})" EIGEN_MAX_ALIGN_BYTES=64)
# GCC's default allocator spills a sum inside the inner loop, though registers are free. That costs decode up to 40%.
set_property(SOURCE kernels/gemm/in_place.cpp kernels/gemm/simd_float.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fira-region=one>)
# A precompiled header would bring its own options back.
set_source_files_properties(kernels/gemm/in_place.cpp kernels/gemm/simd_float.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

target_include_directories(polyrope_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(polyrope_core PUBLIC EIGEN_MAX_ALIGN_BYTES=64 PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(polyrope_core
  PUBLIC Eigen3::Eigen
  PRIVATE DNNL::dnnl fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX TBB::tbb ZLIB::ZLIB)
