#include <graft/ir/detail/dot_writer.hpp>
#include <graft/ir/detail/printer.hpp>
#include <graft/ir/detail/verifier.hpp>

namespace graft::ir {
template std::string to_string<>(const graph&);
template std::string to_dot<>(const graph&);
template void verify<>(const graph&);
}  // namespace graft::ir
