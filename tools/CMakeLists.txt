if(GRAFT_BUILD_COMMAND)
  add_subdirectory(jobs)
  add_subdirectory(cli)
endif()

if(GRAFT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(GRAFT_BUILD_TESTS)
  add_subdirectory(reference)
endif()
