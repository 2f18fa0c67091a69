#include <graft/quant/linear_sensitivity.hpp>
#include <graft/quant/sensitivity.hpp>
#include <graft/quant/weight_samples.hpp>

namespace graft::quant {

template weight_samples sample_weights<>(const model&, std::span<const weights::stored_tensor>,
                                         const sample_set&, gradients);
template std::vector<std::optional<double>> output_noise<>(const model&,
                                                           std::span<const weights::stored_tensor>,
                                                           function_ref<tensor(std::size_t)>,
                                                           std::span<const named_tensors>,
                                                           const compare_options&);
template std::vector<std::optional<double>> linear_output_noise<>(const model&,
                                                                  std::span<const weights::stored_tensor>,
                                                                  function_ref<tensor(std::size_t)>,
                                                                  std::span<const named_tensors>,
                                                                  const compare_options&);

}  // namespace graft::quant
