# Fails unless COMMAND reports exactly one error, which says MESSAGE, right beside CULPRIT: in the
# name of the template whose assertion failed.
set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMMAND} OUTPUT_VARIABLE output ERROR_VARIABLE output)

string(REPLACE ";" "," said "${output}")
string(REGEX MATCHALL "error: [^\n]*" errors "${said}")
list(LENGTH errors count)
string(FIND "${errors}" "${MESSAGE}" message_at)
string(REGEX MATCH "[Ii]n instantiation of[^\n]*" innermost "${said}")
string(FIND "${innermost}" "${CULPRIT}" culprit_at)

if(NOT count EQUAL 1)
  message(FATAL_ERROR "Expected one error, found ${count}:\n${output}")
elseif(message_at EQUAL -1)
  message(FATAL_ERROR "The error does not say '${MESSAGE}':\n${output}")
elseif(culprit_at EQUAL -1)
  message(FATAL_ERROR "The error does not name ${CULPRIT}:\n${output}")
endif()
