#include <graft/detail/compressing.hpp>

template graft::compress_result graft::compress<>(const model&, const compress_options&);
