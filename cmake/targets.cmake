# The settings that every target of this project shares.
function(polyrope_defaults target)
  # The public headers keep to C++20, so that an engine need not change its standard to embed polyrope.
  target_compile_features(${target} PRIVATE cxx_std_23 INTERFACE cxx_std_20)
  # Designated initialisers leave fields out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    # Every such CPU has fused multiply-adds, and the compiler's own use of them would change how coordinates round.
    # GCC's scheduling before register allocation, which is off on x86, spills the sums of a microtile.
    target_compile_options(${target} PRIVATE -ffp-contract=off $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  endif()
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF POSITION_INDEPENDENT_CODE ON
                                             UNITY_BUILD ${POLYROPE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  if(POLYROPE_UNITY_BUILD)  # GCC then collects its garbage less often, which saves a sixth of the time
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)
  endif()
  # A parent project may name no build type, which would leave the kernels unoptimised.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O3>)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE AND NOT PROJECT_IS_TOP_LEVEL AND NOT POLYROPE_TESTS)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Adds every .cpp file of each folder to a target. With POLYROPE_UNITY_BUILD a folder compiles as one unit, so that
# the libraries' headers, which cost more to compile than our own code does, are read once for it.
function(polyrope_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    get_target_property(home ${target} SOURCE_DIR)
    file(RELATIVE_PATH group ${home} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    string(MAKE_C_IDENTIFIER "${group}" group)
    if(NOT group)  # the target's own folder
      set(group main)
    endif()
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Keeps files of a target out of their folder's unit.
function(polyrope_compile_alone target)
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Marks a target's Highway kernels. Each includes itself once for every instruction set, so it compiles alone. They
# do the work, so they get -O3 whatever the rest of the target has.
function(polyrope_kernels target)
  polyrope_compile_alone(${target} ${ARGN})
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                                                                           COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endfunction()
