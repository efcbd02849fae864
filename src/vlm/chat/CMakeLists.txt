polyrope_folders(polyrope_vlm . jinja)
target_link_libraries(polyrope_vlm PRIVATE PkgConfig::TextLibraries)
