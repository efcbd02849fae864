# Installs the build, then builds and runs programs against the prefix alone, as a user's project would.
# Takes SOURCE, BUILD, GENERATOR, COMPILER and FLAGS.

set(work ${BUILD}/tests/install/work)
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build_project name)
  run(${CMAKE_COMMAND} -S ${work}/${name} -B ${work}/${name}/build -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${work}/prefix
      -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS} ${ARGN})
  run(${CMAKE_COMMAND} --build ${work}/${name}/build)
endfunction()

function(first_readme_block language result)
  file(READ ${SOURCE}/README.md readme)
  string(REGEX MATCH "```${language}\n([^`]*)```" block "${readme}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
run(${work}/prefix/bin/polyrope --version)
run(${work}/prefix/bin/polyrope-server --version)
first_readme_block(cmake project)

# The README's program, as on a machine without OpenCV.
first_readme_block(cpp program)
file(WRITE ${work}/readme/CMakeLists.txt "${project}")
file(WRITE ${work}/readme/main.cpp "${program}")
build_project(readme -DCMAKE_DISABLE_FIND_PACKAGE_OpenCVModules=ON)
run(${work}/readme/build/app)

# A C program, by pkg-config and by CMake. It must see nothing of the libraries that polyrope uses.
file(GLOB_RECURSE package ${work}/prefix/polyrope.pc)
execute_process(COMMAND pkg-config --cflags --libs --static ${package} OUTPUT_VARIABLE c_flags COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND nm --dynamic --defined-only --format=just-symbols ${BUILD}/src/bindings/c/libpolyrope.so.0
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "polyrope_[a-z_]+\n" "" symbols "${symbols}")
if(c_flags MATCHES "eigen| -D" OR symbols)
  message(FATAL_ERROR "The C library shows more than its API: ${c_flags} ${symbols}")
endif()
separate_arguments(c_flags UNIX_COMMAND "${c_flags}")
run(cc -std=c11 -pedantic-errors -Wall -Wextra -Werror ${SOURCE}/examples/from_c.c ${c_flags} -o ${work}/from_c)
run(${work}/from_c)
file(WRITE ${work}/c/CMakeLists.txt "cmake_minimum_required(VERSION 4.4)\nproject(app C)
find_package(polyrope REQUIRED COMPONENTS c)
add_executable(app ${SOURCE}/examples/from_c.c)
target_link_libraries(app PRIVATE polyrope::c)\n")
build_project(c --no-warn-unused-cli -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON)
run(${work}/c/build/app)

# A program that reads an image, and frees the library's matrices under other flags than the library's.
string(REPLACE "PRIVATE polyrope::core" "PRIVATE polyrope::modalities" project "${project}")
file(WRITE ${work}/image/CMakeLists.txt "${project}")
file(COPY_FILE ${SOURCE}/examples/image_and_text.cpp ${work}/image/main.cpp)
build_project(image "-DCMAKE_CXX_FLAGS=${FLAGS} -march=native")
run(${work}/image/build/app ${SOURCE}/examples/cat.jpg)
