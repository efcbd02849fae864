# A unity build with GCC precompiles the largest headers. GCC takes them only with the macros that they were made
# with, and then optimises as they were, whatever a unit's own options say.

# Precompiles these headers for one target.
function(polyrope_precompile target)
  if(POLYROPE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# Declares the OPTIONS and the HEADERS that several targets share. The headers come from LIBRARIES. Eigen's and
# OpenCV's are added, since the public headers include them.
function(polyrope_shared_headers name)
  cmake_parse_arguments(shared "" "" "OPTIONS;HEADERS;LIBRARIES" ${ARGN})
  set_property(GLOBAL PROPERTY ${name}_options ${shared_OPTIONS})
  if(NOT (POLYROPE_UNITY_BUILD AND PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL GNU))
    return()
  endif()
  file(CONFIGURE OUTPUT headers.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
  polyrope_defaults(${name})
  target_compile_options(${name} PRIVATE ${shared_OPTIONS} -pthread)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:polyrope_core,INTERFACE_COMPILE_DEFINITIONS>)
  target_link_libraries(${name} PRIVATE Eigen3::Eigen ${shared_LIBRARIES})
  polyrope_precompile(${name} <Eigen/Core> <filesystem> ${shared_HEADERS})
  if(NOT POLYROPE_CORE_ONLY)
    target_link_libraries(${name} PRIVATE OpenCV::core)
    polyrope_precompile(${name} <opencv2/core.hpp>)
  endif()
endfunction()

# Gives a target the options and the headers that polyrope_shared_headers() declared.
function(polyrope_use_headers target name)
  get_property(options GLOBAL PROPERTY ${name}_options)
  target_compile_options(${target} PRIVATE ${options})
  if(TARGET ${name})
    target_precompile_headers(${target} REUSE_FROM ${name})
    target_compile_options(${target} PRIVATE -fPIC -pthread)  # programs would get -fPIE, and only some -pthread
    target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
    target_include_directories(${target} SYSTEM PRIVATE $<TARGET_PROPERTY:${name},INCLUDE_DIRECTORIES>)
  endif()
endfunction()

# For a target whose work is done in the libraries below it: -O1 builds faster.
function(polyrope_build_lightly target)
  polyrope_use_headers(${target} polyrope_headers)
endfunction()
