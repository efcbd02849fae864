add_library(polyrope_vlm)
add_library(polyrope::vlm ALIAS polyrope_vlm)
polyrope_defaults(polyrope_vlm)
polyrope_folders(polyrope_vlm . layers models)
polyrope_build_lightly(polyrope_vlm)
polyrope_kernels(polyrope_vlm logits.cpp)

# The models run on the public API. From the core's private headers they take only base/ and
# the reader of config.json.
target_include_directories(polyrope_vlm PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_vlm
  PUBLIC polyrope::modalities
  PRIVATE OpenCV::imgproc fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)

add_subdirectory(chat)
add_subdirectory(hub)

polyrope_install(vlm)
