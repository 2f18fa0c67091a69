# One source for each set of variants or fusion rules, so that a change to one set rebuilds little.
set(folders variants fusion)
set(kinds variant fusion)
foreach(folder kind IN ZIP_LISTS folders kinds)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/graft/passes/${folder}/*.hpp)
  foreach(header IN LISTS headers)
    cmake_path(GET header STEM name)
    file(CONFIGURE OUTPUT passes_${kind}_${name}.cpp CONTENT
         "#define GRAFT_RULE_SET_UNIT\n#include <graft/passes/${folder}/${name}.hpp>\n#include <graft/passes/detail/rule_tables.hpp>\ntemplate graft::pattern::rule_table graft::passes::detail::${kind}_table<\"${name}\">();\n")
    target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/passes_${kind}_${name}.cpp)
  endforeach()
endforeach()
