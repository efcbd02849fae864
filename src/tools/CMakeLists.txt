# A program of ours, on what common/ offers.
function(polyrope_program target)
  add_executable(${target} ${ARGN})
  polyrope_defaults(${target})
  # The work is done in the libraries, and CLI11 is slow to optimise.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${target} PRIVATE polyrope_tools)
endfunction()

foreach(folder common plot polyrope vlm measure demo)
  add_subdirectory(${folder})
endforeach()
