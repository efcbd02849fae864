find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(dnnl REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)

add_library(polyrope_core)
add_library(polyrope::core ALIAS polyrope_core)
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
