add_executable(convert_tool convert_tool.cpp)
target_link_libraries(convert_tool PRIVATE graft::compiled)
target_compile_options(convert_tool PRIVATE -O0)
