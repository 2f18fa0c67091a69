# One test for each `#ifdef` in mistakes.cpp, and one for all their twins. They share a precompiled header.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/prelude.hpp)
set(flags ${CMAKE_CURRENT_BINARY_DIR}/flags.txt)
set(includes "$<TARGET_PROPERTY:graft,INTERFACE_INCLUDE_DIRECTORIES>")
file(CONFIGURE OUTPUT ${prelude} CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/prelude.hpp\"\n")
file(GENERATE OUTPUT ${flags}
     CONTENT "-std=c++20 -DGRAFT_COMPILED -Wall -Wextra -Wconversion -Werror \"-I$<JOIN:${includes},\" \"-I>\"")

add_test(NAME compile_errors.precompile
         COMMAND ${CMAKE_CXX_COMPILER} @${flags} -x c++-header ${prelude} -o ${prelude}.gch)
set_tests_properties(compile_errors.precompile PROPERTIES FIXTURES_SETUP prelude)

set(compile ${CMAKE_CXX_COMPILER} @${flags} -fsyntax-only -include ${prelude} ${source})
add_test(NAME compile_errors.twins COMMAND ${compile} -DTWINS)
set_tests_properties(compile_errors.twins PROPERTIES FIXTURES_REQUIRED prelude)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
file(STRINGS ${source} cases REGEX "^#ifdef ")
foreach(case IN LISTS cases)
  if(NOT case MATCHES "^#ifdef ([A-Z_]+)  // ([^:]+): (.+)$")
    message(FATAL_ERROR "Expected '#ifdef MACRO  // culprit: message', found '${case}'")
  endif()
  string(TOLOWER compile_errors.${CMAKE_MATCH_1} name)
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${compile};-D${CMAKE_MATCH_1}" "-DCULPRIT=${CMAKE_MATCH_2}"
                   "-DMESSAGE=${CMAKE_MATCH_3}" -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_one_error.cmake)
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED prelude)
endforeach()
