find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(polyrope_python NB_DOMAIN polyrope NB_SUPPRESS_WARNINGS)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # not ours to lint
polyrope_defaults(polyrope_python)
polyrope_folders(polyrope_python .)
target_include_directories(polyrope_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_python PRIVATE polyrope::core fmt::fmt)
# Other modules in the process have their own Eigen and fmt, which must not meet ours.
target_link_options(polyrope_python PRIVATE LINKER:--exclude-libs,ALL)

# PYTHONPATH=build/python imports the package without installing it.
set(package ${PROJECT_BINARY_DIR}/python/polyrope)
set_target_properties(polyrope_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/polyrope polyrope/*.py polyrope/py.typed)
foreach(file IN LISTS files)
  configure_file(polyrope/${file} ${package}/${file} COPYONLY)
endforeach()
nanobind_add_stub(polyrope_python_stub MODULE polyrope._core OUTPUT ${package}/_core.pyi
                  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS polyrope_python)

# Only a wheel installs these.
install(TARGETS polyrope_python LIBRARY DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_core.pyi DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)

if(POLYROPE_CORE_ONLY)
  return()
endif()

# Adds the module polyrope._<name> from the folder of that name, over the library polyrope::<name>.
function(polyrope_python_module name)
  set(target polyrope_python_${name})
  nanobind_add_module(${target} NB_DOMAIN polyrope NB_SUPPRESS_WARNINGS)
  polyrope_defaults(${target})
  polyrope_folders(${target} .)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE polyrope::${name} OpenCV::imgproc fmt::fmt)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _${name} LIBRARY_OUTPUT_DIRECTORY ${package})
  nanobind_add_stub(${target}_stub MODULE polyrope._${name} OUTPUT ${package}/_${name}.pyi
                    PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS polyrope_python ${target})
  install(TARGETS ${target} LIBRARY DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES ${package}/_${name}.pyi DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

add_subdirectory(modalities)
add_subdirectory(vlm)
