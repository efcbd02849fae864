add_library(polyrope_vlm)
add_library(polyrope::vlm ALIAS polyrope_vlm)
polyrope_defaults(polyrope_vlm)
polyrope_folders(polyrope_vlm . engine layers models)
polyrope_build_lightly(polyrope_vlm)
polyrope_kernels(polyrope_vlm logits.cpp)

# Each file in models/ is a family, so a new one touches nothing else.
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/models models/*.cpp)
list(REMOVE_ITEM families architecture.cpp family.cpp generation.cpp)
list(TRANSFORM families REPLACE "(.*)\\.cpp" "POLYROPE_FAMILY(\\1)")
list(JOIN families "\n" families)
file(CONFIGURE OUTPUT family_list.inc CONTENT "${families}\n")

# The models run on the public API. From the core's private headers they take only base/, the reader of config.json
# and the cache's part of a file.
target_include_directories(polyrope_vlm PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(polyrope_vlm
  PUBLIC polyrope::modalities
  PRIVATE OpenCV::imgproc fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)

add_subdirectory(chat)
add_subdirectory(hub)

polyrope_install(vlm)
