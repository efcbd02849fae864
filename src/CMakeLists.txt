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
polyrope_folders(polyrope_core base runtime rotary coordinates conventions attention attention/modifiers
                 cache linear)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cpp)
target_sources(polyrope_core PRIVATE ${kernels})
polyrope_kernels(polyrope_core ${kernels})
target_compile_options(polyrope_core PRIVATE $<$<CONFIG:Release>:-O2>)  # it builds faster than -O3
# CPUs older than AVX2 get the plain loops. The kernels keep vectors in arrays, which needs them sized.
set(unused_targets HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)
set_source_files_properties(${kernels} PROPERTIES COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(${unused_targets})")
# GCC's default allocator spills a sum inside the inner loop, though registers are free. That costs decode up to 40%.
set_property(SOURCE kernels/gemm/in_place.cpp kernels/gemm/simd_float.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fira-region=one>)

target_include_directories(polyrope_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(polyrope_core PUBLIC EIGEN_MAX_ALIGN_BYTES=64 PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(polyrope_core
  PUBLIC Eigen3::Eigen
  PRIVATE DNNL::dnnl fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX TBB::tbb ZLIB::ZLIB)
