file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# All of the command, `main` too, but for graft_extensions(). graft_add_command finds its libraries again, so
# that find_package(graft) does not need them.
add_library(graft_command_library STATIC ${sources})
add_library(graft::command_library ALIAS graft_command_library)
set_target_properties(graft_command_library PROPERTIES OUTPUT_NAME graft_command UNITY_BUILD_BATCH_SIZE 32)
target_link_libraries(graft_command_library PUBLIC graft::compiled PRIVATE "$<BUILD_INTERFACE:graft_cli11;graft_jobs>")

graft_add_command(graft_command ../jobs/no_extensions.cpp)
set_target_properties(graft_command PROPERTIES OUTPUT_NAME graft)

# It wraps a library that is slow to compile, and takes no time to run.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
