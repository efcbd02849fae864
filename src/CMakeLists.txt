polyrope_needs(core Eigen3 3.4 NO_MODULE)
polyrope_needs(core dnnl CONFIG)
polyrope_needs(core fmt)
polyrope_needs(core hwy CONFIG)
polyrope_needs(core nlohmann_json 3.11)
polyrope_needs(core OpenMP COMPONENTS CXX)
polyrope_needs(core ZLIB)

add_library(polyrope_core)
add_library(polyrope::core ALIAS polyrope_core)
polyrope_install(core)
polyrope_defaults(polyrope_core)
polyrope_folders(polyrope_core support rotary coordinates conventions attention cache linear io)

# Highway includes a kernel's file once for each instruction set, so kernels compile one by one.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp)
target_sources(polyrope_core PRIVATE ${kernels})

target_include_directories(polyrope_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(polyrope_core PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(polyrope_core
  PUBLIC Eigen3::Eigen
  PRIVATE DNNL::dnnl fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)
