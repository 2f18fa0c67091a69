find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)

# Found by their headers: protozero ships no CMake package, and Debian's for xsimd links a missing xtl.
find_path(GRAFT_XSIMD_INCLUDE_DIR xsimd/xsimd.hpp REQUIRED)
find_path(GRAFT_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
