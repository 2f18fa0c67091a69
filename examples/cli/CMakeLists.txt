file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_executable(graft_command ${sources})
set_target_properties(graft_command PROPERTIES OUTPUT_NAME graft)
target_link_libraries(graft_command PRIVATE graft::compiled graft_cli11 graft_json graft_stb ZLIB::ZLIB)
target_compile_definitions(graft_command PRIVATE GRAFT_WITH_ZLIB GRAFT_VERSION="${PROJECT_VERSION}")

# Each wraps a library that is slow to compile, and neither takes any time to run.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(MINGW)  # So that it needs no DLL beside it.
  target_link_options(graft_command PRIVATE -static)
endif()
