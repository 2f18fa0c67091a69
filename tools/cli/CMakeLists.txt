if(WIN32)
  set(codecs windows)
else()
  set(codecs libraries)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp images/codecs/${codecs}/*.cpp)
list(FILTER sources EXCLUDE REGEX "/no_extensions\\.cpp$")

# All of the command, `main` too, but for graft_extensions(). graft_add_command finds its libraries again, so
# that find_package(graft) does not need them.
add_library(graft_command_library STATIC ${sources})
add_library(graft::command_library ALIAS graft_command_library)
set_target_properties(graft_command_library PROPERTIES OUTPUT_NAME graft_command)
target_link_libraries(graft_command_library PUBLIC graft::compiled
                      PRIVATE "$<BUILD_INTERFACE:graft_cli11;graft_json;graft_command_libraries>")
target_compile_definitions(graft_command_library PRIVATE GRAFT_WITH_ZLIB GRAFT_VERSION="${PROJECT_VERSION}")
if(NOT WIN32)  # Only its headers: the command loads it with the first BMP file.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(graft_pixbuf REQUIRED gdk-pixbuf-2.0)
  target_include_directories(graft_command_library SYSTEM PRIVATE ${graft_pixbuf_INCLUDE_DIRS})
endif()

graft_add_command(graft_command no_extensions.cpp)
set_target_properties(graft_command PROPERTIES OUTPUT_NAME graft)

# Each wraps a library that is slow to compile, and neither takes any time to run.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)

# <windows.h> brings thousands of macros, which must not reach the sources that would be merged with it.
set_source_files_properties(images/codecs/windows/imaging_component.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
