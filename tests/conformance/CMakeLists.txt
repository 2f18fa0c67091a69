add_executable(conformance main.cpp)
target_link_libraries(conformance PRIVATE graft::compiled)
target_compile_options(conformance PRIVATE -O0)

add_test(NAME conformance
         COMMAND ${CMAKE_COMMAND} -DRUNNER=$<TARGET_FILE:conformance> -DCASES=${CMAKE_CURRENT_BINARY_DIR}/cases
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(conformance PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: ")
