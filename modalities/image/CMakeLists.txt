polyrope_needs(modalities OpenCVModules COMPONENTS core imgcodecs imgproc
               DEBIAN libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev)

polyrope_folders(polyrope_modalities .)
polyrope_compile_alone(polyrope_modalities filter.cpp)
# imgcodecs and videoio are loaded on first use (image/codecs.h), so UBSan cannot link to their types.
target_compile_options(polyrope_modalities PRIVATE -fno-sanitize=vptr)
target_link_libraries(polyrope_modalities PUBLIC OpenCV::core PRIVATE ${CMAKE_DL_LIBS} OpenCV::imgproc hwy::hwy)
