# One program per file: simd_gemm_bench.cpp becomes simd_gemm_bench. The target `benchmarks` builds them all.
add_custom_target(benchmarks)
file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE graft::compiled benchmark::benchmark_main)
  add_dependencies(benchmarks ${name})
endforeach()

add_executable(interfaces_timer interfaces_timer.cpp)
target_link_libraries(interfaces_timer PRIVATE graft::compiled)
