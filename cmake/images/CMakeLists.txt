# graft::images holds the decoders behind <graft/data/images.hpp>. It goes with either of the other targets.
add_library(graft_images STATIC decoders.cpp)
add_library(graft::images ALIAS graft_images)
target_compile_definitions(graft_images PUBLIC GRAFT_COMPILED_IMAGES)
# Under GRAFT_COMPILED this source parses no other body, and it calls nothing in graft::compiled.
target_compile_definitions(graft_images PRIVATE GRAFT_COMPILED)
target_link_libraries(graft_images PUBLIC graft::graft PRIVATE graft_image_libraries)
set_target_properties(graft_images PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(NOT WIN32)  # Only its headers: it is loaded with the first BMP file.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(graft_pixbuf REQUIRED gdk-pixbuf-2.0)
  target_include_directories(graft_images SYSTEM PRIVATE ${graft_pixbuf_INCLUDE_DIRS})
endif()
