find_package(CLI11 REQUIRED)

# What the programs share, all in headers: cli/program.h and cli/model_flags.h.
add_library(polyrope_program INTERFACE)
target_include_directories(polyrope_program INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(polyrope_program INTERFACE polyrope::core CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_executable(polyrope)
polyrope_defaults(polyrope)
polyrope_folders(polyrope .)
target_compile_definitions(polyrope PRIVATE POLYROPE_VERSION="${PROJECT_VERSION}")
target_compile_options(polyrope PRIVATE $<$<CONFIG:Release>:-O1>)  # the work is done in the libraries, and CLI11 is slow to optimise
target_link_libraries(polyrope PRIVATE polyrope_program polyrope::modalities)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS workloads.json)
file(READ workloads.json workloads)
file(CONFIGURE OUTPUT standard_workloads.h CONTENT [[inline constexpr char kStandardWorkloads[] = R"(@workloads@)";]] @ONLY)
target_include_directories(polyrope PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
polyrope_install_program(polyrope)
