add_library(polyrope_modalities)
add_library(polyrope::modalities ALIAS polyrope_modalities)
polyrope_defaults(polyrope_modalities)
target_include_directories(polyrope_modalities PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_modalities PUBLIC polyrope::core PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
polyrope_precompile(polyrope_modalities <Eigen/Core> <fmt/core.h> <opencv2/core.hpp> <filesystem>)

# Each folder adds its sources, and the libraries that they need.
foreach(folder image layout text video)
  add_subdirectory(${folder})
endforeach()

polyrope_install(modalities)
