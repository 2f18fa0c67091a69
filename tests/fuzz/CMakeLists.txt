if(NOT GRAFT_BUILD_COMMAND)  # It makes the seeds, and brings zlib.
  return()
endif()

add_library(fuzz_targets OBJECT entropy.cpp models.cpp mutator.cpp numpy.cpp statistics.cpp target.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_compile_definitions(fuzz_targets PRIVATE GRAFT_WITH_ZLIB)
target_link_libraries(fuzz_targets PUBLIC graft::compiled ZLIB::ZLIB)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer libfuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PUBLIC -O0)
endif()
