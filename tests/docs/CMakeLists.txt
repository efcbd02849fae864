# The code blocks of the README and the manual.
set(check_docs Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check.py)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
if(NOT TARGET PkgConfig::rsvg)
  list(FILTER pages EXCLUDE REGEX figures.md)
endif()
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  add_test(NAME Docs.CommandsRun/${name} COMMAND ${check_docs} run ${page} ${PROJECT_BINARY_DIR})
endforeach()
add_test(NAME Docs.CppCompiles COMMAND_EXPAND_LISTS
         COMMAND ${check_docs} compile ${CMAKE_CXX_COMPILER} "-I$<JOIN:$<TARGET_PROPERTY:test_vlm,INCLUDE_DIRECTORIES>,;-I>")
