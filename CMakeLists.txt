cmake_minimum_required(VERSION 4.4)
project(polyrope VERSION 0.1.0 DESCRIPTION "Multi-axis rotary position embedding with fused CPU attention"
        LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "polyrope needs GCC 16 or newer, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name another compiler in CXX, and configure a new build folder.")
endif()

option(POLYROPE_CORE_ONLY "Build polyrope::core alone: no OpenCV, programs or examples" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT POLYROPE_CORE_ONLY AND NOT SKBUILD)
  set(tests_by_default ON)
endif()
option(POLYROPE_TESTS "Build the tests" ${tests_by_default})
option(POLYROPE_PLOT "Build `polyrope plot` if librsvg is installed" ON)
option(POLYROPE_PYTHON "Build the Python package too. The interpreter needs nanobind" OFF)
option(POLYROPE_MPI "Build the example that runs on several machines too" OFF)
option(POLYROPE_UNITY_BUILD "Compile each folder as one unit: a faster build, but clangd sees only the units" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)  # a package is found once, by the first folder that needs it
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(POLYROPE_CCACHE ccache)
  if(POLYROPE_CCACHE)
    # No separate run of the preprocessor, and precompiled headers do not defeat it.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${POLYROPE_CCACHE})
  endif()
endif()

include(cmake/install.cmake)
include(cmake/targets.cmake)
include(cmake/precompiled_headers.cmake)

add_subdirectory(src)
if(NOT SKBUILD)  # a wheel has no use for it
  add_subdirectory(src/bindings/c)
endif()
if(NOT POLYROPE_CORE_ONLY)
  add_subdirectory(modalities)
  add_subdirectory(src/vlm)
endif()
if(POLYROPE_PYTHON)
  add_subdirectory(src/bindings/python)
endif()

if(NOT POLYROPE_CORE_ONLY AND NOT SKBUILD)  # a wheel holds none of these
  add_subdirectory(src/tools)
  add_subdirectory(examples)
endif()
if(POLYROPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

polyrope_install_package()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/deb.cmake)
endif()
