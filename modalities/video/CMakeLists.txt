polyrope_needs(modalities OpenCVModules COMPONENTS videoio DEBIAN libopencv-videoio-dev)

polyrope_folders(polyrope_modalities .)
