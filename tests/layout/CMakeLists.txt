# Each check runs on the project, and on a small tree that is wrong on purpose.
set(faulty ${CMAKE_CURRENT_BINARY_DIR}/faulty)
file(CONFIGURE OUTPUT ${faulty}/include/graft/core/base.hpp CONTENT "#pragma once\nstruct base {};\n")
file(CONFIGURE OUTPUT ${faulty}/include/graft/ir/forgetful.hpp CONTENT "#pragma once\nstruct derived : base {};\n")
file(CONFIGURE OUTPUT ${faulty}/include/graft/simd/upward.hpp CONTENT "#include <graft/ir/forgetful.hpp>\n")
file(CONFIGURE OUTPUT ${faulty}/include/graft/core/inner.hpp CONTENT "#pragma once\nnamespace graft::detail {}\n")

function(add_layout_test name root script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DROOT=${root} ${ARGN}
                                -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

add_layout_test(layers ${PROJECT_SOURCE_DIR} layers.cmake)
add_layout_test(layers_catches ${faulty} layers.cmake)
set_tests_properties(layers_catches PROPERTIES PASS_REGULAR_EXPRESSION "upward.hpp may not include")
add_layout_test(layers_catches_internals ${faulty} layers.cmake)
set_tests_properties(layers_catches_internals PROPERTIES PASS_REGULAR_EXPRESSION "inner.hpp declares nothing")

find_program(GRAFT_CLANG NAMES clang++-16 clang++)
set(tools -DCLANG=${GRAFT_CLANG} "-DSEARCH=$<JOIN:$<TARGET_PROPERTY:graft_compiled,INCLUDE_DIRECTORIES>,:>")
add_layout_test(headers_alone ${PROJECT_SOURCE_DIR} headers_alone.cmake ${tools} -DWORK=${CMAKE_CURRENT_BINARY_DIR})
add_layout_test(headers_alone_catches ${faulty} headers_alone.cmake ${tools} -DWORK=${faulty})
set_tests_properties(headers_alone_catches PROPERTIES PASS_REGULAR_EXPRESSION "forgetful.hpp:2:[0-9]+: error")
set_tests_properties(headers_alone PROPERTIES COST 100)  # The longest test starts first.
if(NOT GRAFT_CLANG)
  set_tests_properties(headers_alone headers_alone_catches PROPERTIES DISABLED ON)
endif()
