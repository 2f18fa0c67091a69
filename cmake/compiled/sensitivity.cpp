#include <graft/quant/detail/sensitivity.hpp>
#include <graft/quant/detail/weight_statistics.hpp>

namespace graft::quant::detail {

template weight_statistics gather_hessians<>(const model&, std::span<const weights::stored_tensor>,
                                             const data_set::folds&, gradients, bool);
template std::vector<std::optional<double>> output_noise<>(const model&, std::span<const rounded_value>,
                                                           std::span<const named_tensors>,
                                                           const compare_options&, gradients);

}  // namespace graft::quant::detail
