polyrope_needs(modalities OpenCVModules COMPONENTS core imgcodecs imgproc
               DEBIAN libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev)
polyrope_needs(modalities ImageLibraries
               DEBIAN libjpeg-dev libpng-dev libwebp-dev libgif-dev libheif-dev libtiff-dev pkgconf)

polyrope_folders(polyrope_modalities . formats)
polyrope_compile_alone(polyrope_modalities filter.cpp)  # a Highway kernel
target_link_libraries(polyrope_modalities PUBLIC OpenCV::core
                      PRIVATE OpenCV::imgcodecs OpenCV::imgproc PkgConfig::ImageLibraries hwy::hwy)
