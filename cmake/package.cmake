# `cpack` in the build folder makes an archive; `cpack -G DEB` makes a Debian package.
if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
endif()
set(CPACK_PACKAGE_VENDOR "")
set(CPACK_PACKAGE_CONTACT "Graft" CACHE STRING "The maintainer that a Debian package names")
set(CPACK_PACKAGE_DESCRIPTION "A C++20 library and a command that optimize, quantize, compress and run ONNX models.")
set(CPACK_PACKAGE_FILE_NAME graft-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The headers' needs, and the one library that the command loads without linking it.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS "libboost-dev (>= 1.74) | libboost1.81-dev" "libxsimd-dev (>= 8.1)"
       libprotozero-dev libxxhash-dev libgdk-pixbuf-2.0-0)

include(CPack)
