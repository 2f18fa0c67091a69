# The kernels, once per instruction set. simd/detail/tags.hpp checks for these same features at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(all_sets neon neon_dot)
else()
  set(all_sets sse2 avx2 avx512 avx512_vnni)
endif()
set(GRAFT_INSTRUCTION_SETS "${all_sets}" CACHE STRING "The instruction sets to build kernels for, lowest first")
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
set(avx512_vnni_flags ${avx512_flags} -mavx512vnni)
set(neon_dot_flags -march=armv8.2-a+dotprod)

# simd/detail/tables/NAME.hpp declares one `struct ..._kernels`, and simd/detail/kernels/NAME.hpp fills it for a set.
file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/graft/simd/detail/tables/*.hpp)
set(units "")
set(table_includes "")
set(table_instances "")
foreach(header IN LISTS tables)
  cmake_path(GET header STEM name)
  file(READ ${header} text)
  string(REGEX MATCH "struct ([a-z0-9_]+_kernels) {" found "${text}")
  set(table graft::simd::detail::${CMAKE_MATCH_1})
  string(APPEND table_includes "#include <graft/simd/detail/tables/${name}.hpp>\n")
  string(APPEND table_instances "template const ${table}& active<${table}>();\n")

  if(CMAKE_UNITY_BUILD)  # CMake itself merges no sources that have flags of their own.
    set(unit all)
  else()
    set(unit ${name})
  endif()
  list(APPEND units ${unit})
  string(APPEND ${unit}_source "#include <graft/simd/detail/kernels/${name}.hpp>\n"
                               "template const ${table}& ${table}::of<graft::simd::detail::@set@>();\n")
endforeach()

list(REMOVE_DUPLICATES units)
foreach(unit IN LISTS units)
  foreach(set IN LISTS GRAFT_INSTRUCTION_SETS)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/simd_set_${set}.${unit}.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "${${unit}_source}" @ONLY)
    target_sources(graft_compiled PRIVATE ${source})
    # -O2 in every build type: unoptimized, these objects would share inline functions, and the linker could
    # hand the AVX copy of one to a processor without AVX. Fast math would turn divisions into estimates.
    set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS -O2 -fno-fast-math ${${set}_flags})
  endforeach()
endforeach()

list(JOIN GRAFT_INSTRUCTION_SETS ", " set_list)
configure_file(${CMAKE_CURRENT_LIST_DIR}/simd_dispatch.cpp.in simd_dispatch.cpp @ONLY)
target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/simd_dispatch.cpp)
