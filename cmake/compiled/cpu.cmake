# One source per family of the cpu device's kernels.
set(table ${PROJECT_SOURCE_DIR}/include/graft/runtime/cpu_table.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} table_text)
string(REGEX MATCHALL "cpu::detail::[a-z0-9_]+_kernels" families "${table_text}")

set(family_externs "")
foreach(family IN LISTS families)
  string(REGEX REPLACE "cpu::detail::(.*)_kernels" "\\1" name ${family})
  set(instance "template graft::kernel_set graft::${family}<>();\n")
  string(APPEND family_externs "extern ${instance}")
  file(CONFIGURE OUTPUT cpu_${name}.cpp CONTENT "#include <graft/runtime/cpu/${name}.hpp>\n${instance}")
  target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cpu_${name}.cpp)
endforeach()

file(CONFIGURE OUTPUT cpu_table.cpp CONTENT
     "#include <graft/runtime/cpu_table.hpp>\n${family_externs}template const graft::device& graft::cpu_device<>();\n")
target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cpu_table.cpp)
