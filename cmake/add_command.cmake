# Used by Graft's own build, and installed for find_package(graft).

# Defines, in the calling folder, the target graft_image_libraries: what graft::images links. These are never fetched.
function(graft_find_image_libraries)
  if(TARGET graft_image_libraries)
    return()
  endif()
  if(WIN32)
    set(libraries windowscodecs ole32)
  else()
    foreach(package IN ITEMS JPEG PNG GIF PkgConfig)
      find_package(${package} REQUIRED)
    endforeach()
    pkg_check_modules(graft_codecs REQUIRED IMPORTED_TARGET libwebpdemux libexif)
    set(libraries JPEG::JPEG PNG::PNG GIF::GIF PkgConfig::graft_codecs ${CMAKE_DL_LIBS})
  endif()
  add_library(graft_image_libraries INTERFACE IMPORTED)
  target_link_libraries(graft_image_libraries INTERFACE ${libraries})
endfunction()

# Likewise for all that the command links.
function(graft_find_command_libraries)
  if(MINGW)
    set(ZLIB_USE_STATIC_LIBS ON)
  endif()
  find_package(ZLIB REQUIRED)
  graft_find_image_libraries()
endfunction()

# graft_add_command(<name> <source>...) adds an executable: the graft command with your own operators, rules and
# devices. One of the sources defines graft_extensions(), which <graft/extensions.hpp> declares.
function(graft_add_command name)
  if(NOT ARGN)
    message(FATAL_ERROR "graft_add_command(${name}) needs a source that defines graft_extensions()")
  endif()
  if(NOT TARGET graft::command_library)
    message(FATAL_ERROR "graft_add_command(${name}) needs a Graft that is built with GRAFT_BUILD_COMMAND=ON "
                        "and, if it is installed, its component `compiled`")
  endif()
  graft_find_command_libraries()
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE graft::command_library graft::images ZLIB::ZLIB)
  if(MINGW)  # So that it needs no DLL beside it.
    target_link_options(${name} PRIVATE -static)
  endif()
endfunction()
