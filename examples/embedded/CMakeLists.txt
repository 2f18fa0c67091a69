set(model ${CMAKE_CURRENT_SOURCE_DIR}/../fashion_mnist/model.onnx)
add_custom_command(OUTPUT model.inc
  COMMAND graft_command compile ${model} -o model.graft --strip --quiet
  COMMAND ${CMAKE_COMMAND} -DINPUT=model.graft -DOUTPUT=model.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS graft_command ${model} embed.cmake)

add_executable(embedded embedded.cpp ${CMAKE_CURRENT_BINARY_DIR}/model.inc)
target_compile_definitions(embedded PRIVATE MODEL_BYTES="${CMAKE_CURRENT_BINARY_DIR}/model.inc")
target_link_libraries(embedded PRIVATE graft::compiled)

add_test(NAME embedded COMMAND embedded)
set_tests_properties(embedded PROPERTIES PASS_REGULAR_EXPRESSION "^trousers\n")
