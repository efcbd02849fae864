nanobind_add_module(polyrope_python_modalities NB_DOMAIN polyrope NB_SUPPRESS_WARNINGS)
polyrope_defaults(polyrope_python_modalities)
polyrope_folders(polyrope_python_modalities .)
target_include_directories(polyrope_python_modalities PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_python_modalities PRIVATE polyrope::modalities OpenCV::imgproc fmt::fmt)
target_link_options(polyrope_python_modalities PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(polyrope_python_modalities PROPERTIES OUTPUT_NAME _modalities LIBRARY_OUTPUT_DIRECTORY ${package})
nanobind_add_stub(polyrope_python_modalities_stub MODULE polyrope._modalities OUTPUT ${package}/_modalities.pyi
                  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS polyrope_python polyrope_python_modalities)

install(TARGETS polyrope_python_modalities LIBRARY DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_modalities.pyi DESTINATION polyrope COMPONENT python EXCLUDE_FROM_ALL)
