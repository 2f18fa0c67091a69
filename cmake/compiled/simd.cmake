# The kernels, once per instruction set. simd/isa.hpp checks for these same features at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(sets neon)
else()
  set(sets sse2 avx2 avx512 avx512_vnni)
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
set(avx512_vnni_flags ${avx512_flags} -mavx512vnni)
set_target_properties(graft_compiled PROPERTIES GRAFT_INSTRUCTION_SETS "${sets}")

foreach(set IN LISTS sets)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/simd_set_${set}.cpp)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/simd_set.cpp.in ${source} @ONLY)
  target_sources(graft_compiled PRIVATE ${source})
  # -O2 in every build type: unoptimized, these objects would share inline functions, and the linker could
  # hand the AVX copy of one to a processor without AVX. Fast math would turn divisions into estimates.
  set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS -O2 -fno-fast-math ${${set}_flags})
endforeach()
