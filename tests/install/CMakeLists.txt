set(script ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
           -DCOMPILER=${CMAKE_CXX_COMPILER})
add_test(NAME Install.BuildsAndRunsTheReadmesProgram
         COMMAND ${script} -DFLAGS=${CMAKE_CXX_FLAGS} -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
add_test(NAME Install.CoreOnlyNeedsNoOpenCV
         COMMAND ${script} -DEIGEN=$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/core_only.cmake)
set_tests_properties(Install.BuildsAndRunsTheReadmesProgram Install.CoreOnlyNeedsNoOpenCV PROPERTIES LABELS install)
