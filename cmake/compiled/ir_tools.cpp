#include <graft/ir/dot.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/verify.hpp>

namespace graft::ir {
template void verify<>(const graph&);
template std::string to_string<>(const graph&);
template std::string to_dot<>(const graph&);
}  // namespace graft::ir
