polyrope_program(polyrope)
polyrope_folders(polyrope .)
target_link_libraries(polyrope PRIVATE polyrope_plot)
polyrope_install_program(polyrope)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS workloads.json)
file(READ workloads.json workloads)
file(CONFIGURE OUTPUT standard_workloads.h CONTENT [[inline constexpr char kStandardWorkloads[] = R"(@workloads@)";]] @ONLY)
target_include_directories(polyrope PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
