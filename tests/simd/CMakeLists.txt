# The kernels' tests under each instruction set. A set that this processor lacks is skipped.
set(sets ${GRAFT_INSTRUCTION_SETS})
foreach(set IN LISTS sets)
  add_test(NAME simd_${set} COMMAND simd_tests)
  set_tests_properties(simd_${set} PROPERTIES
    ENVIRONMENT GRAFT_ISA=${set}
    SKIP_REGULAR_EXPRESSION "THREW exception: GRAFT_ISA is '${set}', but this processor has only")
endforeach()

add_test(NAME simd_shares_no_symbols
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:graft_compiled>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/shared_symbols.cmake)

# Older processors, where an instruction from a later set is fatal. Sanitizers do not run under qemu.
if(sse2 IN_LIST sets)
  find_program(GRAFT_QEMU qemu-x86_64)
  foreach(cpu Nehalem Haswell)
    add_test(NAME simd_on_${cpu} COMMAND ${GRAFT_QEMU} -cpu ${cpu} $<TARGET_FILE:simd_tests> --test-suite-exclude=large)
    set_tests_properties(simd_on_${cpu} PROPERTIES ENVIRONMENT GRAFT_ISA=)
    if(NOT GRAFT_QEMU OR CMAKE_CXX_FLAGS MATCHES "-fsanitize|-march")
      set_tests_properties(simd_on_${cpu} PROPERTIES DISABLED ON)
    endif()
  endforeach()
endif()
