polyrope_needs(vlm CURL 7.85 DEBIAN "libcurl4-openssl-dev | libcurl4-gnutls-dev" ca-certificates)
polyrope_needs(vlm OpenSSL COMPONENTS Crypto DEBIAN libssl-dev)

add_library(polyrope_vlm)
add_library(polyrope::vlm ALIAS polyrope_vlm)
polyrope_install(vlm)
polyrope_defaults(polyrope_vlm)
polyrope_folders(polyrope_vlm src)
target_sources(polyrope_vlm PRIVATE kernels/elementwise.cpp)
install(DIRECTORY include/ TYPE INCLUDE)

# The models run on the public API. From src/ come only the helpers that report errors, read JSON and hold scratch.
target_include_directories(polyrope_vlm PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_vlm
  PUBLIC polyrope::modalities
  PRIVATE CURL::libcurl OpenCV::imgproc OpenSSL::Crypto fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)

foreach(program vlm measure)
  add_executable(polyrope-${program} programs/${program}.cpp)
  polyrope_defaults(polyrope-${program})
  target_compile_options(polyrope-${program} PRIVATE $<$<CONFIG:Release>:-O1>)  # the work is done in the libraries
  target_link_libraries(polyrope-${program} PRIVATE polyrope_program polyrope::vlm)
  polyrope_install_program(polyrope-${program})
endforeach()
