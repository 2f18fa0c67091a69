# Has PYTHON write out ONNX's operator cases, and runs RUNNER on them.
if(NOT EXISTS ${PYTHON})
  message("Skipped: ${PYTHON} is absent. `./run test` makes it, or set GRAFT_JUDGE_PYTHON to one that has onnx.")
  return()
endif()
execute_process(COMMAND ${PYTHON} ${CMAKE_CURRENT_LIST_DIR}/cases.py
                OUTPUT_VARIABLE cases OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${RUNNER} ${cases} ${CMAKE_CURRENT_LIST_DIR}/exceptions.txt COMMAND_ERROR_IS_FATAL ANY)
