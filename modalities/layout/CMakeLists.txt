polyrope_needs(modalities pugixml CONFIG DEBIAN libpugixml-dev)

polyrope_folders(polyrope_modalities .)
target_link_libraries(polyrope_modalities PRIVATE pugixml::pugixml)
