# The linker keeps one copy of a weak symbol, and may pick the one built for a set that the processor lacks.
# So each symbol that the object of a set defines must have that set's tag in its name, and be found nowhere else.
execute_process(COMMAND ${NM} -A --defined-only --extern-only ${LIBRARY}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "simd_set_[a-z0-9_.]+\\.cpp\\.o:[^\n]*" definitions "${listing}")
if(NOT definitions)
  message(FATAL_ERROR "${LIBRARY} has no kernels")
endif()

foreach(definition IN LISTS definitions)
  string(REGEX MATCH "^simd_set_([a-z0-9_]+).* ([^ ]+)$" parsed "${definition}")
  set(set ${CMAKE_MATCH_1})
  set(symbol ${CMAKE_MATCH_2})
  if(symbol MATCHES "^DW\\.ref\\.|_statistics5foldsE$")  # Constant data, the same under any flags.
    continue()
  endif()
  string(LENGTH ${set} length)
  if(NOT DEFINED outside_${set})  # The objects of one set have the same flags, and may share among themselves.
    string(REGEX REPLACE "simd_set_${set}\\.[^\n]*" "" outside_${set} "${listing}")
  endif()
  string(FIND "${outside_${set}}" " ${symbol}\n" elsewhere)
  if(NOT elsewhere EQUAL -1 OR NOT symbol MATCHES "_${length}${set}E")
    message(SEND_ERROR "the ${set} kernels define ${symbol}, which other objects may share")
  endif()
endforeach()
