#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

namespace graft::ops {

struct constant_of_shape {
  static constexpr auto signature = standard("ConstantOfShape")
                                        .since(9)
                                        .inputs(port("input", types::int64))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_type(20))
                                        .attributes(optional_attribute<tensor>("value"))
                                        .traits(trait::unranked);

  static void infer(inference<constant_of_shape> op) {
    const tensor value = filler(op[attr<"value">]);
    value_info& output = op.output() = {value.type(), detail::listed(op, 0)};
    if (!output.shape) return;
    for (const dim& d : *output.shape) detail::checked_extent(d);
    output.contents = output.followed();
    if (output.contents) output.contents->assign(output.contents->size(), value.item<std::int64_t>());
  }

  static void compute(call<constant_of_shape> op) {
    const tensor value = detail::unpacked(filler(op[attr<"value">]));
    const std::span<std::byte> out = op.write_as(0, value.type());
    const std::size_t size = detail::element_size(value);
    detail::copy_blocks(out.data(), value.bytes().data(), size, out.size() / size, 0);
  }

 private:
  static tensor filler(const std::optional<tensor>& value) {
    if (!value) return tensor::scalar(0.0F);
    require(value->size() == 1 && types::all.contains(value->type()), "the value must be one number, but is ",
            *value);
    return *value;
  }
};

struct range {
  /// Each element is computed on its own, in double, which meets any `stash_type`.
  static constexpr auto signature =
      standard("Range")
          .since(11)
          .inputs(port("start", "T"), port("limit", "T"), port("delta", "T"))
          .outputs(port("output", "T"))
          .types(type_variable("T", types::indices | element_type::int16 | types::float32 | types::float64)
                     .since(27, types::floats))
          .attributes(attribute<element_type>("stash_type", element_type::float32).since(27))
          .traits(trait::unranked);

  static void infer(const node_inference& op) {
    const dim start = detail::lone_value(op, 0);
    const dim limit = detail::lone_value(op, 1);
    const dim delta = detail::lone_value(op, 2);
    value_info& output = op.output();
    output.shape =
        symbolic_shape{is_float(output.type) ? real_count(op) : integer_count(start, limit, delta)};
    output.contents = output.followed();
    for (std::size_t i = 0; output.contents && i < output.contents->size(); ++i)
      (*output.contents)[i] = start + delta * i;
  }

  static void compute(const node_call& op) {
    if (is_float(op.output_type())) {
      fill<double>(op);
    } else {
      fill<std::uint64_t>(op);  // It wraps around to the right value where a signed product would overflow.
    }
  }

 private:
  static dim integer_count(const dim& start, const dim& limit, const dim& delta) {
    require(!same(delta, 0), "delta is 0");
    if (!delta.is_number()) return {};
    const bool rising = delta.number() > 0;
    const dim& low = rising ? start : limit;
    const dim& high = rising ? limit : start;
    const std::uint64_t step =
        rising ? static_cast<std::uint64_t>(delta.number()) : -static_cast<std::uint64_t>(delta.number());
    constexpr auto most = static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max());
    if (detail::at_least(low, high)) return 0;
    if (!low.is_number() || !high.is_number()) {
      return step > most ? dim{} : detail::divide_up(detail::not_below_zero(high - low), to_int(step));
    }
    const std::uint64_t count =
        (static_cast<std::uint64_t>(high.number()) - static_cast<std::uint64_t>(low.number()) - 1) / step + 1;
    require(count <= most, "a range of ", count, " elements is too long");
    return count;
  }

  static dim real_count(const node_inference& op) {
    if (!op.input(0).constant || !op.input(1).constant || !op.input(2).constant) return {};
    const auto delta = op.input(2).constant.item<double>();
    require(delta != 0, "delta is 0");
    double length = op.input(1).constant.item<double>() - op.input(0).constant.item<double>();
    if (op.output().type != element_type::float64) length = static_cast<float>(length);
    const double count = std::ceil(length / delta);
    require(!is_nan(count) && count < 0x1p62, "a range of ", count, " elements is too long");
    return static_cast<std::int64_t>(std::max(count, 0.0));
  }

  template <class T>
  static void fill(const node_call& op) {
    const T start = op.read<T>(0)[0];
    const T delta = op.read<T>(2)[0];
    const std::span<T> out = op.write<T>();
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = start + static_cast<T>(i) * delta;
  }
};

struct eye_like {
  static constexpr auto signature =
      standard("EyeLike")
          .since(9)
          .inputs(port("input", "T1"))
          .outputs(port("output", "T2"))
          .types(detail::any_unpacked(22, "T1"), detail::any_unpacked(22, "T2"))
          .attributes(optional_attribute<element_type>("dtype"), attribute<std::int64_t>("k", 0));

  static void infer(inference<eye_like> op) {
    op.output() = {op[attr<"dtype">].value_or(op.input(0).type), op.shape(0, 2)};
  }

  static void compute(call<eye_like> op) {
    const std::size_t columns = to_size(op.shape(0)[1]);
    const std::int64_t k = op[attr<"k">];
    const std::span<bool> out = op.write<bool>();
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = to_int(i % columns) - to_int(i / columns) == k;
  }
};

using generator_family = family<constant_of_shape, range, eye_like>;

}  // namespace graft::ops
