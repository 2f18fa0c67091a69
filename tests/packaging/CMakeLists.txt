# The flags of a careless host. Only an optimizing compiler acts on them.
set_source_files_properties(fast_math_test.cpp TARGET_DIRECTORY packaging_tests
                            PROPERTIES COMPILE_OPTIONS "-O2;-ffast-math")

# The quick one of `./run packaging`. A library built with sanitizers would need them in the consumer too.
if(GRAFT_INSTALL AND GRAFT_BUILD_COMMAND AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check installed)
  set_tests_properties(installed PROPERTIES ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
endif()

# The same program on the headers alone. ctest builds it, unoptimized, beside the other tests. A second source
# with the same includes finds definitions that are not inline.
file(CONFIGURE OUTPUT second.cpp CONTENT "#include <graft/graft.hpp>\n")
add_executable(header_only EXCLUDE_FROM_ALL consumer/main.cpp ${CMAKE_CURRENT_BINARY_DIR}/second.cpp)
target_link_libraries(header_only PRIVATE graft::graft)
target_compile_options(header_only PRIVATE -O0)
set_target_properties(header_only PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME header_only_builds COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target header_only)
  add_test(NAME header_only COMMAND header_only ${PROJECT_SOURCE_DIR}/examples/fashion_mnist/model.onnx)
  set_tests_properties(header_only_builds PROPERTIES FIXTURES_SETUP header_only_program COST 1000)
  set_tests_properties(header_only PROPERTIES FIXTURES_REQUIRED header_only_program)
endif()
