#include <graft/ops/detail/input_check.hpp>
#include <graft/ops/detail/invocation.hpp>

namespace graft {
template std::vector<value_info> infer_outputs<>(const op_descriptor&, std::span<const attribute_value>,
                                                 std::span<const value_info* const>, std::size_t,
                                                 node_inference::body_inference);
template std::vector<tensor> invoke<>(const op_descriptor&, std::span<const attribute_value>,
                                      std::span<const tensor>, std::size_t, kernel_host&, byte_allocator);
template std::vector<const tensor*> check_inputs<>(std::span<const interface_port>, const named_tensors&);
}  // namespace graft
