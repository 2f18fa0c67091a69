# A library that is installed is used as it is. Any other is fetched from GitHub at the tag given here.
# -DFETCHCONTENT_SOURCE_DIR_<NAME>=<folder> names a local copy of its repository, which overrides both.
include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/find_headers.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_command.cmake)

# Defines the target graft_<name> for a header-only library. In the repository, its headers are under INCLUDE.
# The other arguments go to graft_find_headers. For install.cmake it sets graft_<name>_search to those, or
# graft_<name>_fetched to the fetched repository.
function(graft_header_library name repository tag)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" INCLUDE "")
  string(TOUPPER ${name} upper)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper})
    graft_find_headers(${name} ${arg_UNPARSED_ARGUMENTS})
    if(TARGET graft_${name})
      set(graft_${name}_search ${arg_UNPARSED_ARGUMENTS} PARENT_SCOPE)
      return()
    endif()
    message(STATUS "${name} is not installed; fetching ${repository} ${tag}")
  endif()

  # A SOURCE_SUBDIR that does not exist keeps the library's own CMake project, and its tests, out of the build.
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  graft_use_headers(${name} ${${name}_SOURCE_DIR}/${arg_INCLUDE})
  set(graft_${name}_fetched ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

function(graft_google_benchmark)
  if(NOT FETCHCONTENT_SOURCE_DIR_BENCHMARK)
    find_package(benchmark CONFIG QUIET)
  endif()
  if(TARGET benchmark::benchmark_main)
    return()
  endif()
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(BENCHMARK_ENABLE_WERROR OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark.git GIT_TAG v1.7.1
                       GIT_SHALLOW ON)
  FetchContent_MakeAvailable(benchmark)
endfunction()

find_package(Threads REQUIRED)
graft_header_library(hana boostorg/hana boost-1.81.0 PACKAGE Boost 1.74 TARGET Boost::headers INCLUDE include)
# Found by their headers: protozero ships no CMake package, and Debian's for xsimd links a missing xtl.
graft_header_library(xsimd xtensor-stack/xsimd 8.1.0 HEADER xsimd/xsimd.hpp INCLUDE include)
graft_header_library(protozero mapbox/protozero v1.7.1 HEADER protozero/pbf_reader.hpp INCLUDE include)
graft_header_library(xxhash Cyan4973/xxHash v0.8.1 HEADER xxhash.h INCLUDE .)

if(GRAFT_BUILD_COMMAND)
  graft_header_library(cli11 CLIUtils/CLI11 v2.1.2 PACKAGE CLI11 2 TARGET CLI11::CLI11 INCLUDE include)
  graft_header_library(json nlohmann/json v3.11.2 PACKAGE nlohmann_json 3.9 TARGET nlohmann_json::nlohmann_json
                       INCLUDE include)
  graft_find_command_libraries()
elseif(GRAFT_BUILD_IMAGES)
  graft_find_image_libraries()
endif()
if(GRAFT_BUILD_TESTS)
  graft_header_library(doctest doctest/doctest v2.4.9 PACKAGE doctest 2.4.9 TARGET doctest::doctest INCLUDE .)
endif()
if(GRAFT_BUILD_BENCHMARKS)
  graft_google_benchmark()
endif()
