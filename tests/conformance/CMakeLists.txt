add_executable(conformance main.cpp)
target_link_libraries(conformance PRIVATE graft::compiled)
target_compile_options(conformance PRIVATE -O0)

set(GRAFT_JUDGE_PYTHON ${PROJECT_SOURCE_DIR}/.cache/venv/judge/bin/python
    CACHE FILEPATH "A Python with the packages of tests/requirements.txt")
add_test(NAME conformance
         COMMAND ${CMAKE_COMMAND} -DRUNNER=$<TARGET_FILE:conformance> -DPYTHON=${GRAFT_JUDGE_PYTHON}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
set_tests_properties(conformance PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: ")
