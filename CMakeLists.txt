cmake_minimum_required(VERSION 3.22)
project(graft VERSION 0.1.0 DESCRIPTION "Makes trained neural networks smaller and faster" LANGUAGES CXX)

option(GRAFT_BUILD_COMMAND "Build the graft command" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_PYTHON "Build the Python module, which needs the command and nanobind" OFF)
option(GRAFT_BUILD_IMAGES "Build graft::images, which the command needs anyway" OFF)
option(GRAFT_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(GRAFT_STRICT_WARNINGS "Turn on many warnings, as errors, for work on Graft itself" OFF)
option(GRAFT_INSTALL "Make the rules that install Graft" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2")
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(cmake/dependencies.cmake)

# After the dependencies, which are not held to these.
if(GRAFT_STRICT_WARNINGS)
  add_compile_options(-Wall -Wextra -Wconversion -Werror)
endif()

add_library(graft INTERFACE)
add_library(graft::graft ALIAS graft)
target_include_directories(graft INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(graft INTERFACE cxx_std_20)
target_link_libraries(graft INTERFACE graft_hana graft_xsimd graft_protozero graft_xxhash Threads::Threads)

add_subdirectory(cmake/compiled)

if(GRAFT_BUILD_IMAGES OR GRAFT_BUILD_COMMAND)
  add_subdirectory(cmake/images)
endif()

if(GRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(tools)
add_subdirectory(examples)

if(GRAFT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(GRAFT_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
  endif()
endif()
