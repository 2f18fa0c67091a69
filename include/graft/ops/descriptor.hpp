#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/dispute.hpp>
#include <graft/ops/inference.hpp>
#include <graft/ops/signature.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// Everything about an operator that a node needs. There is one for each operator type, a constant.
///
/// An operator type has three members:
///
///     static constexpr auto signature = define("com.example", "Swish").inputs(...).outputs(...);
///     static void infer(inference<swish> op);
///     static void compute(call<swish> op);
///
/// `compute` may instead be a template on the type to compute in, which is float, double, int64_t or
/// uint64_t, whichever holds the signature's first type variable.
///
/// An operator that ONNX Runtime does not always compute as the standard says has one more. It sees the
/// inputs and attributes, and no outputs:
///
///     static std::optional<dispute> disputed(inference<slice> op);
struct op_descriptor : op_schema {
  void (*infer)(const node_inference&) = nullptr;
  void (*compute)(const node_call&) = nullptr;
  std::optional<dispute> (*disputed)(const node_inference&) = nullptr;
  /// Why a node is foreign, if that is not for want of its operator.
  std::string_view foreign_cause = {};
};

/// What to tell a user who would run an operator that has no `compute`.
inline std::string why_no_kernel(const op_descriptor& op) {
  if (op.foreign_cause.empty()) return text("Graft has no kernel for the operator ", qualified_name(op));
  return std::string{op.foreign_cause};
}

template <class Op>
const op_descriptor& descriptor_of();

namespace detail {

template <class Op>
using base_of = typename decltype(Op::signature)::base;

inline element_type first_variable_type(const op_schema& op, const node_call& node) {
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && op.input_port(i)->variable == op.variables[0].name())
      return node.input(i).type();
  }
  return node.output_type();
}

template <class Op>
void infer_operator(const node_inference& node) {
  if constexpr (requires { Op::infer(inference<Op>{node}); } || std::is_void_v<base_of<Op>>) {
    Op::infer(inference<Op>{node});
  } else {
    descriptor_of<base_of<Op>>().infer(node);
  }
}

template <class Op>
void compute_operator(const node_call& node) {
  const call<Op> op{node};
  if constexpr (requires { Op::compute(op); }) {
    Op::compute(op);
  } else if constexpr (!requires { Op::template compute<float>(op); } && !std::is_void_v<base_of<Op>>) {
    descriptor_of<base_of<Op>>().compute(node);
  } else {
    constexpr type_set allowed = schema_of<Op>.variables[0].at();
    constexpr type_set fit_float = types::floats - types::float64;
    constexpr type_set fit_int64 = types::all - types::floats - element_type::uint64;
    const element_type type = first_variable_type(schema_of<Op>, node);
    if constexpr (!(allowed & fit_float).empty()) {
      if (fit_float.contains(type)) return Op::template compute<float>(op);
    }
    if constexpr (allowed.contains(element_type::float64)) {
      if (type == element_type::float64) return Op::template compute<double>(op);
    }
    if constexpr (!(allowed & fit_int64).empty()) {
      if (fit_int64.contains(type)) return Op::template compute<std::int64_t>(op);
    }
    if constexpr (allowed.contains(element_type::uint64)) {
      if (type == element_type::uint64) return Op::template compute<std::uint64_t>(op);
    }
    fail("the type ", type, " is not supported; expected one of ", allowed);
  }
}

template <class Op>
constexpr decltype(op_descriptor::disputed) dispute_finder() {
  if constexpr (requires { &Op::disputed; }) {
    return [](const node_inference& node) { return Op::disputed(inference<Op>{node}); };
  } else {
    return nullptr;
  }
}

template <class Op>
inline constexpr op_descriptor descriptor_constant{schema_of<Op>, &infer_operator<Op>, &compute_operator<Op>,
                                                   dispute_finder<Op>()};

}  // namespace detail

/// Operators by name, for reading a file. Nothing is looked up by name after that.
class operator_set {
 public:
  [[gnu::noinline]] void add(std::span<const op_descriptor* const> more) {
    for (const op_descriptor* op : more) members_.push_back(op);
  }

  [[nodiscard]] std::span<const op_descriptor* const> members() const { return members_; }

  /// Null if the set lacks it.
  [[nodiscard]] const op_descriptor* find(std::string_view domain, std::string_view name) const {
    const std::uint64_t id = hash_name(name, hash_name(domain));
    for (const op_descriptor* op : members_) {
      if (op->id == id && op->name == name && op->domain == domain) return op;
    }
    return nullptr;
  }

 private:
  std::vector<const op_descriptor*> members_;
};

/// A set of your own operators, to pass to `load`.
template <class... Ops>
operator_set operators() {
  operator_set set;
  set.add(std::array<const op_descriptor*, sizeof...(Ops)>{&detail::descriptor_constant<Ops>...});
  return set;
}

/// The standard operators that Graft knows. <graft/ops/standard.hpp> defines it.
template <class = void>
const operator_set& standard_operators();

/// The operators of `internal_domain`. <graft/ops/internal.hpp> defines it.
template <class = void>
const operator_set& internal_operators();

/// An operator's type as data, for code that is no template.
template <class Op>
const op_descriptor& descriptor_of() {
#ifdef GRAFT_COMPILED
  constexpr bool compiled = true;
#else
  constexpr bool compiled = false;
#endif
  // Naming the constant of an operator that graft::compiled holds would compile its kernel again.
  constexpr detail::op_identity identity = Op::signature.identity;
  if constexpr (compiled && identity.built_in && identity.domain.empty()) {
    static const op_descriptor& found = *standard_operators().find({}, identity.name);
    return found;
  } else if constexpr (compiled && identity.built_in) {
    static const op_descriptor& found = *internal_operators().find(internal_domain, identity.name);
    return found;
  } else {
    return detail::descriptor_constant<Op>;
  }
}

namespace detail {
template <class... Ops>
operator_set operators_of(ops::family<Ops...> /*family*/) {
  return operators<Ops...>();
}

/// graft::compiled instantiates each family in a file of its own.
template <class Family>
operator_set family_operators() {
  return operators_of(Family{});
}

template <class... Families>
operator_set join_families() {
  operator_set all;
  (all.add(family_operators<Families>().members()), ...);
  return all;
}
}  // namespace detail

}  // namespace graft
