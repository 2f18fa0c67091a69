if(NOT GRAFT_BUILD_COMMAND)
  message(FATAL_ERROR "GRAFT_BUILD_PYTHON needs GRAFT_BUILD_COMMAND")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not held to Graft's warnings.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
set(CMAKE_UNITY_BUILD OFF)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(graft_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources} ../jobs/no_extensions.cpp)
target_compile_options(graft_python PRIVATE ${warnings})
target_link_libraries(graft_python PRIVATE graft_jobs)
# Another module may bring its own copy of Graft.
target_link_options(graft_python PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)

# With build/python on PYTHONPATH, the package can be tried and tested as it is built.
set(package ${PROJECT_BINARY_DIR}/python/graft)
set_target_properties(graft_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/graft graft/*.py*)
foreach(module IN LISTS modules ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/graft/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS graft_python LIBRARY DESTINATION graft COMPONENT python)
  install(TARGETS graft_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
