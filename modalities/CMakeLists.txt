polyrope_needs(modalities OpenCVModules COMPONENTS core imgcodecs imgproc videoio
               DEBIAN libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev libopencv-videoio-dev)
polyrope_needs(modalities TextLibraries DEBIAN pkgconf libpcre2-dev libutf8proc-dev)
polyrope_needs(modalities pugixml CONFIG DEBIAN libpugixml-dev)

add_library(polyrope_modalities)
add_library(polyrope::modalities ALIAS polyrope_modalities)
polyrope_install(modalities)
polyrope_defaults(polyrope_modalities)
polyrope_folders(polyrope_modalities image layout text video)
target_sources(polyrope_modalities PRIVATE kernels/filter.cpp)

target_include_directories(polyrope_modalities PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
# imgcodecs and videoio are loaded on first use (image/codecs.h), so UBSan cannot link to their types.
target_compile_options(polyrope_modalities PRIVATE -fno-sanitize=vptr)
target_link_libraries(polyrope_modalities
  PUBLIC polyrope::core OpenCV::core
  PRIVATE ${CMAKE_DL_LIBS} OpenCV::imgproc PkgConfig::TextLibraries fmt::fmt hwy::hwy
          nlohmann_json::nlohmann_json pugixml::pugixml)
