# One source for each family that the header TABLE names, so that a change to one family rebuilds little, and one for
# the table's own function, WHOLE. The group in PATTERN is a family's name, which is @name@ in INSTANCE and
# the name of a header that the table includes.
function(graft_compile_families)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "TABLE;WHOLE;PATTERN;INSTANCE;PREFIX" "")
  set(table ${PROJECT_SOURCE_DIR}/include/graft/${arg_TABLE})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(READ ${table} table_text)
  string(REGEX MATCHALL "${arg_PATTERN}" families "${table_text}")

  set(externs "")
  foreach(family IN LISTS families)
    string(REGEX REPLACE "${arg_PATTERN}" "\\1" name ${family})
    string(CONFIGURE "template ${arg_INSTANCE};\n" instance @ONLY)
    string(APPEND externs "extern ${instance}")
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${arg_PREFIX}${name}.cpp)
    string(REGEX MATCH "#include <graft/[a-z_/]+/${name}\\.hpp>" include "${table_text}")
    file(CONFIGURE OUTPUT ${source} CONTENT "${include}\n#include <graft/ops/descriptor.hpp>\n${instance}" @ONLY)
    target_sources(graft_compiled PRIVATE ${source})
  endforeach()

  cmake_path(GET table STEM stem)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <graft/${arg_TABLE}>\n${externs}template ${arg_WHOLE};\n")
  target_sources(graft_compiled PRIVATE ${source})
  # The table's `extern template` lines may not follow the instances that they name.
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

graft_compile_families(
  TABLE runtime/cpu_table.hpp
  WHOLE "const graft::device& graft::cpu_device<>()"
  PATTERN "cpu::detail::([a-z0-9_]+)_kernels"
  INSTANCE "graft::kernel_set graft::cpu::detail::@name@_kernels<>()"
  PREFIX cpu_)

foreach(kind IN ITEMS standard internal)
  graft_compile_families(
    TABLE ops/${kind}_table.hpp
    WHOLE "const graft::operator_set& graft::${kind}_operators<>()"
    PATTERN "ops::([a-z0-9_]+)_family"
    INSTANCE "graft::operator_set graft::detail::family_operators<graft::ops::@name@_family>()"
    PREFIX ops_)
endforeach()
