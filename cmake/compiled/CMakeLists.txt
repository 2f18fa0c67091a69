# graft::compiled instantiates, once, the entry points whose bodies the headers leave out under GRAFT_COMPILED.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(graft_compiled STATIC EXCLUDE_FROM_ALL ${sources})
add_library(graft::compiled ALIAS graft_compiled)
target_compile_definitions(graft_compiled PUBLIC GRAFT_COMPILED)
target_link_libraries(graft_compiled PUBLIC graft::graft)
set_target_properties(graft_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(graft_compiled PRIVATE -fno-semantic-interposition)
if(NOT PROJECT_IS_TOP_LEVEL)  # What the host chose for its own arithmetic should not change Graft's answers.
  target_compile_options(graft_compiled PRIVATE -fno-fast-math)
endif()
if(MINGW)
  # g++ spills AVX registers as if Windows aligned the stack for them.
  target_compile_options(graft_compiled PRIVATE -Wa,-mbig-obj $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
endif()

# The image decoders are in graft::images.
set_source_files_properties(images.cpp PROPERTIES COMPILE_DEFINITIONS GRAFT_COMPILED_IMAGES)

file(GLOB generated_parts CONFIGURE_DEPENDS *.cmake)
foreach(part IN LISTS generated_parts)
  include(${part})
endforeach()

# An object for Windows holds at most 10 MB of section names, which a large unoptimized unit passes.
if(MINGW)
  set_target_properties(graft_compiled PROPERTIES UNITY_BUILD_BATCH_SIZE 6)
else()
  set_target_properties(graft_compiled PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
endif()
