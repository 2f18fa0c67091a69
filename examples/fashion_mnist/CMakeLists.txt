add_executable(demo demo.cpp)
target_link_libraries(demo PRIVATE graft::compiled ZLIB::ZLIB)

if(GRAFT_BUILD_TESTS)
  set(dataset /usr/share/datasets/fashion-mnist)
  add_test(NAME demo COMMAND demo ${CMAKE_CURRENT_SOURCE_DIR}/model.onnx int8.onnx ${dataset})
  set_tests_properties(demo PROPERTIES
    PASS_REGULAR_EXPRESSION "\nint8 +[0-9.]+ kB +9[0-9]\\.[0-9]+%"
    SKIP_REGULAR_EXPRESSION "cannot open ${dataset}")
endif()
