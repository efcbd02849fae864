polyrope_needs(modalities Libav DEBIAN libavformat-dev libavcodec-dev libavutil-dev libswscale-dev)

polyrope_folders(polyrope_modalities .)
target_link_libraries(polyrope_modalities PRIVATE PkgConfig::Libav)
