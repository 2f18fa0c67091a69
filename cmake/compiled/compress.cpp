#include <graft/quant/detail/compressor.hpp>

template graft::compress_result graft::compress<>(const model&, const compress_options&);
