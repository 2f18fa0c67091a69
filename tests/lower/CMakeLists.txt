# The kernels against the evaluator under each instruction set. A set that this processor lacks is skipped.
foreach(set IN LISTS GRAFT_INSTRUCTION_SETS)
  add_test(NAME kernels_${set} COMMAND lower_tests --test-suite=kernels)
  set_tests_properties(kernels_${set} PROPERTIES
    ENVIRONMENT GRAFT_ISA=${set}
    SKIP_REGULAR_EXPRESSION "GRAFT_ISA is '${set}', but this processor has only")
endforeach()
