find_package(CLI11 REQUIRED)

# What the programs and the demo share.
add_library(polyrope_tools STATIC EXCLUDE_FROM_ALL)
polyrope_defaults(polyrope_tools)
polyrope_folders(polyrope_tools .)
polyrope_compile_alone(polyrope_tools layer.cpp)  # the demo needs nothing else
polyrope_build_lightly(polyrope_tools)
target_compile_definitions(polyrope_tools PUBLIC POLYROPE_VERSION="${PROJECT_VERSION}")
target_include_directories(polyrope_tools PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_tools PUBLIC polyrope::vlm CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
