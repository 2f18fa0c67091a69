# Checks that each header under ROOT compiles alone with CLANG, in the folder WORK. SEARCH is an include path.
#
# Compiling them one by one would take many minutes. So each becomes a submodule of one Clang module:
# it is then parsed once, and sees only the names and macros of what it includes itself.
cmake_minimum_required(VERSION 3.22)

string(REPLACE ":" ";" search "${SEARCH}")
list(TRANSFORM search PREPEND -idirafter)

function(compile_each_alone)
  set(submodules "")
  foreach(header IN LISTS ARGN)
    string(APPEND submodules "  module \"${header}\" { header \"${ROOT}/include/${header}\" export * }\n")
  endforeach()
  file(WRITE ${WORK}/module.modulemap "module headers {\n${submodules}}\n")
  execute_process(
    COMMAND ${CLANG} -std=c++20 -DGRAFT_COMPILED -DGRAFT_COMPILED_IMAGES -I${ROOT}/include ${search}
            -fmodules -fno-implicit-modules -fno-implicit-module-maps -fmodule-name=headers
            -Xclang -fmodules-local-submodule-visibility -Xclang -emit-module
            -x c++ -c ${WORK}/module.modulemap -o ${WORK}/headers.pcm
    COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE ${WORK}/headers.pcm)
endfunction()

file(GLOB_RECURSE headers RELATIVE ${ROOT}/include ${ROOT}/include/*.hpp)
if(NOT headers)
  message(FATAL_ERROR "there are no headers under ${ROOT}")
endif()
# The decoders need the image libraries, or Windows. graft::images compiles them.
list(FILTER headers EXCLUDE REGEX "/data/detail/decoders/")
# Beside the dispatcher, the kernels would be instantiated for instruction sets that these flags lack.
set(kernels ${headers})
list(FILTER kernels INCLUDE REGEX "/simd/detail/kernels/")
list(FILTER headers EXCLUDE REGEX "/simd/detail/kernels/")
compile_each_alone(${headers})

# What the kernels include must be submodules too, or only its first includer would see it.
set(unread ${kernels})
while(unread)
  list(POP_FRONT unread header)
  file(STRINGS ${ROOT}/include/${header} included REGEX "^#include <graft/")
  list(TRANSFORM included REPLACE "^#include <(.*)>.*" "\\1")
  list(REMOVE_ITEM included ${kernels})
  list(APPEND kernels ${included})
  list(APPEND unread ${included})
endwhile()
compile_each_alone(${kernels})
