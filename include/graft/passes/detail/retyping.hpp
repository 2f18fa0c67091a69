#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ir/detail/supersede.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/passes/detail/editing.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace graft::passes::detail {

inline constexpr type_set half_floats = types::float16 | types::bfloat16;

inline bool is_listed(const ir::node& n, std::span<const std::string_view> list) {
  return !n.op().is(trait::foreign) && std::find(list.begin(), list.end(), n.op().name) != list.end();
}

/// An operand of unknown type would keep that type, whatever those beside it become.
inline bool has_typed_operands(const ir::node& n) {
  return std::none_of(n.inputs().begin(), n.inputs().end(), [](const ir::value* v) {
    return v != nullptr && v->info.type == element_type::unknown;
  });
}

/// The value that `v` was cast from, if that has this type.
inline ir::value* before_cast(const ir::value& v, element_type type) {
  return is_made_by<ops::cast>(v) && v.producer()->input(0)->info.type == type ? v.producer()->input(0)
                                                                               : nullptr;
}

/// Makes nodes compute in one float type, between Casts.
class retyper {
 public:
  /// A constant of more than `most_converted` elements stays as it is, behind a Cast.
  retyper(element_type to, std::size_t most_converted) : to_{to}, most_converted_{most_converted} {}

  ir::value* converted(ir::value& v, ir::node& reader) {
    return twins_.of(v, reader, [&] {
      if (v.constant() && v.constant().size() <= most_converted_)
        return &v.owner().add_constant(v.constant().converted(to_, os::allocate_spilled), v.name);
      return ir::builder{reader}.add<ops::cast>({&v}, attr<"to"> = to_);
    });
  }

  /// Builds the node anew with the chosen operands converted. Its results keep their types. An operand
  /// is read from before its Cast, if that has an id of `first_skipped` or more.
  void retype(ir::node& n, function_ref<bool(std::size_t)> is_chosen, std::size_t first_skipped = 0) {
    std::vector<ir::value*> operands{n.inputs().begin(), n.inputs().end()};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || !is_chosen(i)) continue;
      ir::value* source = before_cast(*operands[i], to_);
      const bool skips = source != nullptr && operands[i]->producer()->id() >= first_skipped;
      operands[i] = skips ? source : converted(*operands[i], n);
    }
    const ir::node& made = rebuild(n, n, operands, n.attributes);
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      const element_type type = n.output(i).info.type;
      ir::value* result = &made.output(i);
      if (n.output(i).uses().empty()) continue;
      if (result->info.type != type) result = ir::builder{n}.add<ops::cast>({result}, attr<"to"> = type);
      ir::supersede(n.output(i), *result);
    }
  }

 private:
  element_type to_;
  std::size_t most_converted_;
  twins twins_;
};

}  // namespace graft::passes::detail
