add_test(NAME Includes.PointDownwards
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py ${PROJECT_SOURCE_DIR})
add_test(NAME Includes.WrongOnesAreFound
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check_includes_test.py)
add_test(NAME TypeNames.AreDefinedOnce
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_type_names.py ${PROJECT_SOURCE_DIR})
