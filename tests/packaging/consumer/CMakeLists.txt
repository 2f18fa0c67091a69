# A stranger's project. GRAFT_FOLDER or GRAFT_REPOSITORY says where Graft is, if it is not installed.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

set(GRAFT_TARGET graft::compiled CACHE STRING "The target to link")

if(GRAFT_FOLDER)
  add_subdirectory(${GRAFT_FOLDER} graft)
elseif(GRAFT_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(graft GIT_REPOSITORY ${GRAFT_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(graft)
else()
  find_package(graft 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE ${GRAFT_TARGET})

if(WITH_IMAGES)
  find_package(graft 0.1 REQUIRED COMPONENTS images)
  add_executable(photo_report ${WITH_IMAGES})
  target_link_libraries(photo_report PRIVATE graft::compiled graft::images)
endif()

if(EXTENSION)
  graft_add_command(own_graft ${EXTENSION})
endif()

if(TARGET test_main OR (TARGET graft_command AND NOT EXTENSION) OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "Graft added its tests or its command to this build, or chose a build type for it")
endif()
