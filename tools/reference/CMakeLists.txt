# The table's generator learns from here which header has each family, and which operators have short names.
set(headers ${PROJECT_SOURCE_DIR}/include/graft)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers}/pattern/vocabulary.hpp)
file(READ ${headers}/pattern/vocabulary.hpp vocabulary)
string(REGEX MATCHALL "GRAFT_SPELL\\([a-z_]+\\)" short_names "${vocabulary}")
string(REGEX REPLACE ";?GRAFT_SPELL\\(|\\)" " " short_names "${short_names}")
file(STRINGS ${headers}/ops/standard_table.hpp families REGEX "#include <graft/ops/")
list(FILTER families EXCLUDE REGEX "/(descriptor|standard)\\.hpp")
list(TRANSFORM families REPLACE ".*<graft/ops/(([a-z_]+/)?([a-z_]+))\\.hpp>"
     "add_spellings(ops::\\3_family{}, \"\\1\", \"${short_names}\", spellings)")
list(JOIN families ";\n" calls)
file(CONFIGURE OUTPUT operator_families.inc CONTENT "${calls};\n")

add_executable(operator_table operator_table.cpp)
target_compile_definitions(operator_table PRIVATE "OPERATOR_FAMILIES=\"${CMAKE_CURRENT_BINARY_DIR}/operator_families.inc\"")
target_link_libraries(operator_table PRIVATE graft::compiled)
target_compile_options(operator_table PRIVATE -O0)
add_test(NAME operator_table COMMAND operator_table)
set_tests_properties(operator_table PROPERTIES PASS_REGULAR_EXPRESSION "Relu . `activation.hpp` `relu\\(\\)`")
