# A program of ours, on what common/ offers.
function(polyrope_program target)
  add_executable(${target} ${ARGN})
  polyrope_defaults(${target})
  polyrope_build_lightly(${target})
  target_link_libraries(${target} PRIVATE polyrope_tools)
endfunction()

foreach(folder common requests plot polyrope vlm server measure demo)
  add_subdirectory(${folder})
endforeach()
