if(WIN32)
  set(codecs windows)
else()
  set(codecs libraries)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp images/codecs/${codecs}/*.cpp)
add_executable(graft_command ${sources})
set_target_properties(graft_command PROPERTIES OUTPUT_NAME graft)
target_link_libraries(graft_command PRIVATE graft::compiled graft_cli11 graft_json graft_image_codecs ZLIB::ZLIB)
target_compile_definitions(graft_command PRIVATE GRAFT_WITH_ZLIB GRAFT_VERSION="${PROJECT_VERSION}")

# Each wraps a library that is slow to compile, and neither takes any time to run.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)

# <windows.h> brings thousands of macros, which must not reach the sources that would be merged with it.
set_source_files_properties(images/codecs/windows/imaging_component.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(MINGW)  # So that it needs no DLL beside it.
  target_link_options(graft_command PRIVATE -static)
endif()
