# One source per operator family, so that a change to one family rebuilds little.
foreach(kind IN ITEMS standard internal)
  set(table ${PROJECT_SOURCE_DIR}/include/graft/ops/${kind}_table.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(READ ${table} table_text)
  string(REGEX MATCHALL "ops::[a-z0-9_]+_family" families "${table_text}")

  set(family_externs "")
  foreach(family IN LISTS families)
    string(REGEX REPLACE "ops::(.*)_family" "\\1" name ${family})
    set(instance "template graft::operator_set graft::detail::family_operators<graft::${family}>();\n")
    string(APPEND family_externs "extern ${instance}")
    file(CONFIGURE OUTPUT ops_${name}.cpp
         CONTENT "#include <graft/ops/${name}.hpp>\n#include <graft/ops/descriptor.hpp>\n${instance}")
    target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ops_${name}.cpp)
  endforeach()

  file(CONFIGURE OUTPUT ops_${kind}_table.cpp CONTENT
       "#include <graft/ops/${kind}_table.hpp>\n${family_externs}template const graft::operator_set& graft::${kind}_operators<>();\n")
  target_sources(graft_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ops_${kind}_table.cpp)
endforeach()
