# Used by Graft's own build, and installed for find_package(graft).

# Defines the target graft_<name> if a header-only library is installed. It is found by its CMake PACKAGE (a
# name and a version), which defines TARGET, or else by a HEADER.
function(graft_find_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;HEADER" "PACKAGE")
  if(arg_PACKAGE)
    find_package(${arg_PACKAGE} CONFIG QUIET)
    if(TARGET ${arg_TARGET})
      add_library(graft_${name} INTERFACE IMPORTED)
      target_link_libraries(graft_${name} INTERFACE ${arg_TARGET})
    endif()
  else()
    string(TOUPPER ${name} upper)
    find_path(GRAFT_${upper}_INCLUDE_DIR ${arg_HEADER})
    if(GRAFT_${upper}_INCLUDE_DIR)
      graft_use_headers(${name} ${GRAFT_${upper}_INCLUDE_DIR})
    endif()
  endif()
endfunction()

# Defines the target graft_<name> for the headers in a folder.
function(graft_use_headers name folder)
  add_library(graft_${name} INTERFACE IMPORTED)
  target_include_directories(graft_${name} INTERFACE ${folder})
endfunction()
