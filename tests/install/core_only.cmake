# The headers of a core-only install need nothing but each other and Eigen.
# Takes SOURCE, BUILD, GENERATOR, COMPILER and EIGEN.

set(work ${BUILD}/tests/install/core-only)
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} -S ${SOURCE} -B ${work}/build -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER}
    -DPOLYROPE_CORE_ONLY=ON -DCMAKE_DISABLE_FIND_PACKAGE_OpenCVModules=ON)
run(${CMAKE_COMMAND} --install ${work}/build --prefix ${work}/prefix --component headers)

file(GLOB_RECURSE headers ${work}/prefix/include/*.h)
if(NOT headers MATCHES polyrope/attention.h)
  message(FATAL_ERROR "The core's headers were not installed")
endif()
# -M lists all that they include, and fails if one is missing.
execute_process(COMMAND ${COMPILER} -std=c++20 -M -I${work}/prefix/include -I${EIGEN} -x c++ ${headers}
                OUTPUT_VARIABLE included COMMAND_ERROR_IS_FATAL ANY)
if(included MATCHES opencv2/)
  message(FATAL_ERROR "A header of a core-only install includes OpenCV")
endif()
