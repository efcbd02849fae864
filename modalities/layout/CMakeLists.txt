polyrope_needs(modalities pugixml CONFIG DEBIAN libpugixml-dev)
polyrope_needs(modalities LibXml2 DEBIAN libxml2-dev)

polyrope_folders(polyrope_modalities .)
target_link_libraries(polyrope_modalities PRIVATE pugixml::pugixml LibXml2::LibXml2)
