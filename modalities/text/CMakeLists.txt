polyrope_needs(modalities TextLibraries DEBIAN pkgconf libpcre2-dev libutf8proc-dev)

polyrope_folders(polyrope_modalities .)
target_link_libraries(polyrope_modalities PRIVATE PkgConfig::TextLibraries)
