#include <graft/ir/detail/evaluation.hpp>

namespace graft::detail {
template std::shared_ptr<const evaluation_plan> plan_evaluation<>(const model&);
template named_tensors evaluate_plan<>(const evaluation_plan&, const evaluator_options&, const named_tensors&,
                                       std::uint64_t);
}  // namespace graft::detail
