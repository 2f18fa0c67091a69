# A library that is installed is used as it is. Any other is fetched from GitHub at the tag given here.
# -DFETCHCONTENT_SOURCE_DIR_<NAME>=<folder> names a local copy of its repository, which overrides both.
include(FetchContent)

# Defines the target graft_<name> for a header-only library. It is found by its CMake PACKAGE (a name and a
# version), which defines TARGET, or else by a HEADER. In the repository, the headers are under INCLUDE.
function(graft_header_library name repository tag)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "TARGET;HEADER;INCLUDE" "PACKAGE")
  string(TOUPPER ${name} upper)
  add_library(graft_${name} INTERFACE IMPORTED)

  if(NOT FETCHCONTENT_SOURCE_DIR_${upper})
    if(arg_PACKAGE)
      find_package(${arg_PACKAGE} CONFIG QUIET)
      if(TARGET ${arg_TARGET})
        target_link_libraries(graft_${name} INTERFACE ${arg_TARGET})
        return()
      endif()
    else()
      find_path(GRAFT_${upper}_INCLUDE_DIR ${arg_HEADER})
      if(GRAFT_${upper}_INCLUDE_DIR)
        target_include_directories(graft_${name} INTERFACE ${GRAFT_${upper}_INCLUDE_DIR})
        return()
      endif()
    endif()
    message(STATUS "${name} is not installed; fetching ${repository} ${tag}")
  endif()

  # stb has no tags, and a shallow clone cannot reach a commit by its hash.
  string(COMPARE NOTEQUAL ${name} stb shallow)
  # A SOURCE_SUBDIR that does not exist keeps the library's own CMake project, and its tests, out of the build.
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ${shallow} SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  target_include_directories(graft_${name} INTERFACE ${${name}_SOURCE_DIR}/${arg_INCLUDE})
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

if(GRAFT_BUILD_COMMAND)
  find_package(ZLIB REQUIRED)
  graft_header_library(cli11 CLIUtils/CLI11 v2.1.2 PACKAGE CLI11 2 TARGET CLI11::CLI11 INCLUDE include)
  graft_header_library(json nlohmann/json v3.11.2 PACKAGE nlohmann_json 3.9 TARGET nlohmann_json::nlohmann_json
                       INCLUDE include)
  graft_header_library(stb nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 HEADER stb/stb_image.h INCLUDE .)
endif()
if(GRAFT_BUILD_TESTS)
  graft_header_library(doctest doctest/doctest v2.4.9 PACKAGE doctest 2.4.9 TARGET doctest::doctest INCLUDE .)
endif()
if(GRAFT_BUILD_BENCHMARKS)
  graft_google_benchmark()
endif()
