#pragma once

#include <graft/rules/activation.hpp>
#include <graft/rules/arithmetic.hpp>
#include <graft/rules/batch_norm.hpp>
#include <graft/rules/cast.hpp>
#include <graft/rules/catalogue.hpp>
#include <graft/rules/concat.hpp>
#include <graft/rules/control_flow.hpp>
#include <graft/rules/convolution.hpp>
#include <graft/rules/fake_quantize.hpp>
#include <graft/rules/fake_quantize_folding.hpp>
#include <graft/rules/fake_quantize_forms.hpp>
#include <graft/rules/folding.hpp>
#include <graft/rules/hoisting.hpp>
#include <graft/rules/layer_norm.hpp>
#include <graft/rules/matmul.hpp>
#include <graft/rules/no_op.hpp>
#include <graft/rules/padding.hpp>
#include <graft/rules/qonnx.hpp>
#include <graft/rules/redundancy.hpp>
#include <graft/rules/reshape.hpp>
#include <graft/rules/sibling.hpp>
#include <graft/rules/slice.hpp>
#include <graft/rules/transpose.hpp>
#include <graft/rules/tying.hpp>

namespace graft::catalogue {

/// The catalogue as a type, in order of priority.
inline constexpr auto all_rules = pattern::rules(
    redundancy_rules, folding_rules, control_flow_rules, hoisting_rules, tying_rules, no_op_rules,
    activation_rules, layer_norm_rules, batch_norm_rules, convolution_rules, matmul_rules, arithmetic_rules,
    cast_rules, transpose_rules, reshape_rules, slice_rules, concat_rules, padding_rules, sibling_rules,
    fake_quantize_rules, fake_quantize_folding_rules, fake_quantize_form_rules, qonnx_rules);

template <class>
pattern::rule_table table() {
  return all_rules;
}

}  // namespace graft::catalogue
