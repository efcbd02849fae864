polyrope_needs(modalities OpenCVModules COMPONENTS videoio DEBIAN libopencv-videoio-dev)

polyrope_folders(polyrope_modalities .)
target_link_libraries(polyrope_modalities PRIVATE OpenCV::videoio)
