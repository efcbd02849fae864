set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support POLYROPE_PROGRAMS=$<TARGET_FILE_DIR:polyrope-server> ${leaks})
add_test(NAME Server COMMAND Python3::Interpreter -B -m unittest answers_test refusals_test connections_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Server PROPERTIES ENVIRONMENT "${environment}")

# The Python that builds the package has the tests' requirements, and openai among them.
if(POLYROPE_PYTHON)
  add_test(NAME Python.OpenAiClient
           COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_openai_client.py)
  set_tests_properties(Python.OpenAiClient PROPERTIES ENVIRONMENT "${environment}")
endif()
