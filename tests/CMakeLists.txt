add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC graft_doctest graft::compiled)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Tests spend their time in graft::compiled, and their own code builds three times faster unoptimized.
target_compile_options(test_main PUBLIC -O0)

# One program per folder: tests/ir/*_test.cpp becomes ir_tests.
file(GLOB all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS all_sources)
  cmake_path(GET source PARENT_PATH folder)
  if(NOT TARGET ${folder}_tests)
    add_executable(${folder}_tests)
    target_link_libraries(${folder}_tests PRIVATE test_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
  target_sources(${folder}_tests PRIVATE ${source})
endforeach()

# A folder that needs more than that brings its own CMakeLists.txt.
file(GLOB extras CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(extra IN LISTS extras)
  cmake_path(GET extra PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
