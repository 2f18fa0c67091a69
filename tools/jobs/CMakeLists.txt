file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/no_extensions\\.cpp$")

add_library(graft_jobs OBJECT ${sources})
set_target_properties(graft_jobs PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD_BATCH_SIZE 32)
target_link_libraries(graft_jobs PUBLIC graft::compiled graft_json ZLIB::ZLIB graft::images)
target_compile_definitions(graft_jobs PUBLIC GRAFT_WITH_ZLIB GRAFT_VERSION="${PROJECT_VERSION}")

# It wraps a library that is slow to compile, and takes no time to run.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
