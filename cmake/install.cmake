# Three components: `headers`, which needs nothing built, `compiled` and `command`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/graft)
# Apart from the others, so that it never overwrites or hides a copy that the system has.
set(dependency_folder ${CMAKE_INSTALL_INCLUDEDIR}/graft-dependencies)

install(DIRECTORY include/graft DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT headers
        FILES_MATCHING PATTERN *.hpp)
install(TARGETS graft EXPORT graft-headers INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT graft-headers NAMESPACE graft:: DESTINATION ${config_folder} COMPONENT headers)

set_target_properties(graft_compiled PROPERTIES EXPORT_NAME compiled EXCLUDE_FROM_ALL OFF)
install(TARGETS graft_compiled EXPORT graft-compiled COMPONENT compiled)
install(EXPORT graft-compiled NAMESPACE graft:: DESTINATION ${config_folder} COMPONENT compiled)

if(TARGET graft_images)
  set_target_properties(graft_images PROPERTIES EXPORT_NAME images)
  install(TARGETS graft_images EXPORT graft-compiled COMPONENT compiled)
endif()

if(GRAFT_BUILD_COMMAND)
  install(TARGETS graft_command COMPONENT command)
  set_target_properties(graft_command_library PROPERTIES EXPORT_NAME command_library)
  install(TARGETS graft_command_library EXPORT graft-compiled COMPONENT compiled)
endif()

# A dependency that was found is looked for again by find_package(graft). One that was fetched is installed.
set(dependencies hana xsimd protozero xxhash)
set(define_dependencies "")
foreach(name IN LISTS dependencies)
  if(graft_${name}_fetched)
    if(name STREQUAL xxhash)  # Its one header lies at the top of its repository.
      install(FILES ${graft_xxhash_fetched}/xxhash.h DESTINATION ${dependency_folder} COMPONENT headers)
    else()
      install(DIRECTORY ${graft_${name}_fetched}/include/ DESTINATION ${dependency_folder} COMPONENT headers)
    endif()
    file(GLOB licences ${graft_${name}_fetched}/LICENSE*)
    install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${name} COMPONENT headers)
    set(definition "graft_use_headers(${name} \"\${graft_dependency_folder}\")")
  else()
    list(JOIN graft_${name}_search " " search)
    set(definition "graft_find_headers(${name} ${search})")
  endif()
  string(APPEND define_dependencies "if(NOT TARGET graft_${name})\n  ${definition}\nendif()\n")
endforeach()

configure_package_config_file(cmake/graft-config.cmake.in graft-config.cmake
                              INSTALL_DESTINATION ${config_folder} PATH_VARS dependency_folder)
# Before version 1, any minor version may break the interface.
write_basic_package_version_file(graft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/add_command.cmake cmake/find_headers.cmake ${PROJECT_BINARY_DIR}/graft-config.cmake
              ${PROJECT_BINARY_DIR}/graft-config-version.cmake
        DESTINATION ${config_folder} COMPONENT headers)
