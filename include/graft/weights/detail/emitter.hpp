#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/weights/detail/edits.hpp>
#include <graft/weights/encode.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace graft::weights::detail {

/// Puts codes in the place of a weight. Transposes and lookups move the codes; every other reader gets the
/// result of a DequantizeLinear.
template <class Lazy>
class emitter {
 public:
  /// Returns the number of bytes of the constants that it made.
  std::size_t emit(const stored_tensor& stored, const encoded_weight& encoded) {
    ir::value& codes = *stored.value;
    const job current{&stored, &encoded, codes.name};
    added_bytes_ = encoded.codes.bytes().size();
    const element_type type = std::exchange(codes.info, value_info::of(encoded.codes)).type;
    if (encoded.block == 0) {
      decode_for_readers(current, codes, encoded.axis);
    } else {
      decode_blocks(current, add_block_parameters(current, codes, type), encoded.axis.value());
    }
    return added_bytes_;
  }

 private:
  struct job {
    const stored_tensor* stored;
    const encoded_weight* encoded;
    std::string name;
  };

  /// The operands of a DequantizeLinear.
  struct operands {
    ir::value* codes;
    ir::value* scales;
    ir::value* zero_points = nullptr;
  };

  /// What a value was called and declared as while it held floats.
  struct float_identity {
    explicit float_identity(ir::value& now_codes)
        : name{now_codes.name}, declared{std::exchange(now_codes.declared, nullptr)} {
      if (!name.empty()) now_codes.name += "_codes";
    }
    void give_to(ir::value& decoded) const {
      decoded.name = name;
      decoded.declared = declared;
    }

    std::string name;
    std::shared_ptr<const ir::declaration> declared;
  };

  static void infer_again(ir::node& n) {
    n.output().info = {};
    if (const std::optional<error> refusal = ir::infer_shapes(n)) throw error{*refusal};
  }

  static bool can_move_codes(const ir::node& n) { return n.is<ops::transpose>() && !n.output().is_output(); }

  /// Where an axis of a Transpose's input ends up.
  static std::size_t moved(std::size_t axis, const ir::node& transpose) {
    const ints order = permutation_of(transpose);
    return to_size(std::find(order.begin(), order.end(), to_int(axis)) - order.begin());
  }

  static bool picks_rows(const ir::node& n) {
    return n.is<ops::gather>() && n.input(0)->info.rank() == 2 && n.attribute<ops::gather, "axis">() == 0;
  }

  static bool looks_up(const stored_tensor& stored, const ir::node& n) {
    return std::any_of(stored.readings.begin(), stored.readings.end(), [&](const reading& r) {
      return r.reader == &n && r.rule->is_lookup && r.axis == stored.leading().axis;
    });
  }

  void decode_for_readers(const job& current, ir::value& codes, std::optional<std::size_t> axis) {
    const float_identity floats{codes};
    std::vector<ir::use> plain;
    for (const ir::use& use : std::vector<ir::use>{codes.uses().begin(), codes.uses().end()}) {
      ir::node& reader = *use.user;
      if (can_move_codes(reader)) {
        infer_again(reader);
        decode_for_readers(current, reader.output(), axis ? std::optional{moved(*axis, reader)} : axis);
      } else if (looks_up(*current.stored, reader)) {
        decode_after_lookup(current, use, axis);
      } else {
        plain.push_back(use);
      }
    }
    if (plain.empty()) return;
    dequantize(current, {&codes, add_scales(current, codes.owner(), current.encoded->scales)}, axis, plain,
               floats);
  }

  /// Scales of 16 bits are widened by a Cast, which runtimes fold.
  operands add_block_parameters(const job& current, ir::value& codes, element_type type) {
    ir::graph& home = codes.owner();
    operands stored{&codes, add_scales(current, home, current.encoded->scales)};
    if (stored.scales->info.type != type)
      stored.scales =
          ir::builder{earliest_reader(home, codes.uses())}.add<ops::cast>({stored.scales}, attr<"to"> = type);
    if (const tensor& zeros = current.encoded->zero_points) {
      added_bytes_ += zeros.bytes().size();
      stored.zero_points =
          &home.add_constant(zeros, current.name.empty() ? "" : current.name + "_zero_points");
    }
    return stored;
  }

  /// The scales and zero points have the rank of the codes, and go through the same Transposes. A runtime
  /// that folds those is left with a DequantizeLinear in front of each product, which it can fuse.
  void decode_blocks(const job& current, operands stored, std::size_t axis) {
    ir::value& codes = *stored.codes;
    const float_identity floats{codes};
    std::vector<ir::use> plain;
    std::vector<ir::use> lookups;
    for (const ir::use& use : std::vector<ir::use>{codes.uses().begin(), codes.uses().end()}) {
      ir::node& reader = *use.user;
      if (can_move_codes(reader) && &reader.owner() == &codes.owner()) {
        infer_again(reader);
        const auto moved_alike = [&](ir::value* v) -> ir::value* {
          if (v == nullptr) return v;
          ir::node& twin = ir::builder{reader}.add_node(reader.op(), 1, std::array{v}, reader.attributes);
          infer_again(twin);
          return &twin.output();
        };
        decode_blocks(current,
                      {&reader.output(), moved_alike(stored.scales), moved_alike(stored.zero_points)},
                      moved(axis, reader));
      } else {
        (picks_rows(reader) && axis == 1 ? lookups : plain).push_back(use);
      }
    }
    if (!lookups.empty()) decode_rows(current, stored, lookups);
    if (!plain.empty()) dequantize(current, stored, axis, plain, floats);
  }

  /// ONNX has no Gather of int4, so the rows come from a Cast to int8.
  static void decode_rows(const job& current, operands stored, std::span<const ir::use> lookups) {
    ir::builder before{earliest_reader(stored.codes->owner(), lookups)};
    for (ir::value** v : {&stored.codes, &stored.zero_points}) {
      if (*v != nullptr && (*v)->info.type != element_type::int8)
        *v = before.add<ops::cast>({*v}, attr<"to"> = element_type::int8);
    }
    for (const ir::use& use : lookups) {
      ir::node& lookup = *use.user;
      lookup.set_input(0, stored.codes);
      decode_picked(lookup, [&](ir::builder after) {
        const auto picked = [&](ir::value* v) {
          return v != nullptr ? after.add<ops::gather>({v, lookup.input(1)}) : v;
        };
        return after.add<ops::dequantize_linear>(
            {&lookup.output(), picked(stored.scales), picked(stored.zero_points)},
            attr<"axis"> = std::int64_t{-1}, attr<"block_size"> = to_int(current.encoded->block));
      });
    }
  }

  /// As late as can be, so that a runtime holds few weights at a time. But the node and its constants stay in
  /// the graph of the codes: that keeps it out of loops, and ONNX Runtime rejects one that captures them.
  void dequantize(const job& current, operands stored, std::optional<std::size_t> axis,
                  std::span<const ir::use> uses, const float_identity& floats) {
    ir::graph& home = stored.codes->owner();
    const bool needs_zeros =
        current.encoded->block == 0 || std::any_of(uses.begin(), uses.end(), may_be_transposed);
    if (needs_zeros && stored.zero_points == nullptr)
      stored.zero_points =
          zero_points(home, stored.scales->info.fixed_shape().value(), stored.codes->info.type);
    ir::value* result = ir::builder{earliest_reader(home, uses)}.add<ops::dequantize_linear>(
        {stored.codes, stored.scales, stored.zero_points}, attr<"axis"> = to_int(axis.value_or(1)),
        attr<"block_size"> = to_int(current.encoded->block));
    floats.give_to(*result);
    for (const ir::use& use : uses) use.user->set_input(use.index, result);
  }

  /// lookup(codes * scales) = lookup(codes) * lookup(scales)
  void decode_after_lookup(const job& current, const ir::use& use, std::optional<std::size_t> axis) {
    ir::node& lookup = *use.user;
    const tensor& scales = current.encoded->scales;
    decode_picked(lookup, [&](ir::builder after) {
      ir::value* picked_scales = nullptr;
      if (axis) {
        extents column(current.encoded->codes.rank(), 1);
        column[*axis] = to_int(scales.size());
        std::vector<ir::value*> operands{lookup.inputs().begin(), lookup.inputs().end()};
        operands[use.index] = add_scales(current, lookup.owner(), scales.reshaped(column));
        picked_scales = &after.add_node(lookup.op(), 1, operands, lookup.attributes).output();
      } else {
        picked_scales = add_scales(current, lookup.owner(), scales);
      }
      ir::value* one = after.constant(tensor::scalar(1.0F).converted(scales.type()));
      return after.add<ops::mul>(
          {after.add<ops::dequantize_linear>({&lookup.output(), one, zero_points(lookup.owner(), {})}),
           picked_scales});
    });
  }

  /// For a lookup that now picks codes: its readers get what `decode` makes of them.
  static void decode_picked(ir::node& lookup, function_ref<ir::value*(ir::builder)> decode) {
    const float_identity floats{lookup.output()};
    infer_again(lookup);
    floats.give_to(interpose(lookup.output(), [&] { return decode(builder_after(lookup)); }));
  }

  ir::value* add_scales(const job& current, ir::graph& home, const tensor& scales) {
    added_bytes_ += scales.bytes().size();
    return &home.add_constant(scales, current.name.empty() ? "" : current.name + "_scales");
  }

  /// ONNX lets these be left out, but ONNX Runtime then takes the codes for unsigned when it moves a
  /// Transpose past them, and rejects the model. All weights with as many channels share one.
  ir::value* zero_points(ir::graph& home, const extents& shape, element_type type = element_type::int8) {
    ir::value*& known = zero_points_[{&home, shape, type}];
    if (known != nullptr) return known;
    const tensor_buffer zeros{type, shape};
    std::fill(zeros.bytes().begin(), zeros.bytes().end(), std::byte{0});
    added_bytes_ += zeros.bytes().size();
    return known = &home.add_constant(zeros.share(), text("zero_points_", element_count(shape)));
  }

  /// Zero points for blocks are worth leaving out wherever no Transpose can get at them.
  static bool may_be_transposed(const ir::use& use) {
    const ir::node& n = *use.user;
    return !n.is<ops::matmul>() && !n.is<ops::gemm>() && !n.is<ops::conv>() && !n.is<ops::gather>();
  }

  std::map<std::tuple<const ir::graph*, extents, element_type>, ir::value*> zero_points_;
  std::size_t added_bytes_ = 0;
};

}  // namespace graft::weights::detail
