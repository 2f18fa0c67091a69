# The flags of a careless host. Only an optimizing compiler acts on them.
set_source_files_properties(fast_math_test.cpp TARGET_DIRECTORY packaging_tests
                            PROPERTIES COMPILE_OPTIONS "-O2;-ffast-math")

# The quick one of `./run packaging`. A library built with sanitizers would need them in the consumer too.
if(GRAFT_INSTALL AND GRAFT_BUILD_COMMAND AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check installed)
  set_tests_properties(installed PROPERTIES ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
endif()
