if(GRAFT_BUILD_COMMAND)
  add_subdirectory(cli)
  add_subdirectory(fashion_mnist)
endif()

if(GRAFT_BUILD_TESTS)
  foreach(example IN ITEMS custom_operator custom_pass custom_rules operator_table)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE graft::compiled)
    target_compile_options(${example} PRIVATE -O0)
  endforeach()
  add_test(NAME custom_operator COMMAND custom_operator)
  add_test(NAME custom_pass
           COMMAND custom_pass ${CMAKE_CURRENT_SOURCE_DIR}/fashion_mnist/model.onnx custom_pass_graphs)
  add_test(NAME custom_rules
           COMMAND custom_rules ${CMAKE_CURRENT_SOURCE_DIR}/fashion_mnist/model.onnx custom_rules.onnx)
  add_test(NAME operator_table COMMAND operator_table --check ${PROJECT_SOURCE_DIR}/docs/operators.md)
endif()
